package io.github.rollcall.spring.config;

import com.alibaba.cloud.nacos.NacosConfigManager;
import com.alibaba.cloud.nacos.client.NacosPropertySourceLocator;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.cloud.bootstrap.config.PropertySourceLocator;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.Ordered;
import org.springframework.core.env.Environment;
import org.springframework.core.env.PropertySource;

/** Installs the interceptor for bootstrap.yml. It locates nothing, but has its turn before Alibaba's locator. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(name = "com.alibaba.cloud.nacos.client.NacosPropertySourceLocator")
public class BootstrapHook implements PropertySourceLocator, Ordered {
    private final ListableBeanFactory beans;

    public BootstrapHook(ListableBeanFactory beans) {
        this.beans = beans;
    }

    @Override
    public int getOrder() {
        return -1;
    }

    @Override
    public PropertySource<?> locate(Environment environment) {
        if (beans.getBeanNamesForType(NacosPropertySourceLocator.class).length > 0) {
            beans.getBeanProvider(NacosConfigManager.class).ifUnique(manager -> {
                manager.getNacosConfigProperties().setEnvironment(environment); // As Alibaba's does before it connects.
                ConfigInterceptor.install(manager.getNacosConfigProperties(), new ConfigSettings(Binder.get(environment)));
            });
        }
        return null;
    }
}
