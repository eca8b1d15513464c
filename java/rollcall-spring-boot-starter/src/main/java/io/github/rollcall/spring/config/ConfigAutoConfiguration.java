package io.github.rollcall.spring.config;

import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.cloud.context.environment.EnvironmentChangeEvent;
import org.springframework.context.ApplicationEvent;
import org.springframework.context.ApplicationListener;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.Order;

/** Tries each new version of a config before it is used, and reports the verdict. */
@AutoConfiguration(afterName = {
    "com.alibaba.cloud.nacos.NacosConfigAutoConfiguration", "org.springframework.cloud.autoconfigure.RefreshAutoConfiguration"})
@ConditionalOnClass(name = {
    "com.alibaba.cloud.nacos.NacosConfigManager", "org.springframework.cloud.context.refresh.ContextRefresher"})
@ConditionalOnProperty(name = {"rollcall.enabled", "rollcall.config.enabled"}, matchIfMissing = true)
public class ConfigAutoConfiguration {
    @Bean
    static ConfigLifecycle rollcallConfigLifecycle(ConfigurableApplicationContext context) {
        return new ConfigLifecycle(context);
    }

    @Bean
    ApplicationListener<ApplicationEvent> rollcallConfigEvents(ConfigLifecycle lifecycle) {
        return lifecycle.new Events();
    }

    @Bean
    StaleSources rollcallStaleSources(ConfigLifecycle lifecycle) {
        return new StaleSources(lifecycle);
    }

    /** Has its turn when a refresh has changed the environment, and before beans are bound from it. */
    @Order(Ordered.HIGHEST_PRECEDENCE)
    static final class StaleSources implements ApplicationListener<EnvironmentChangeEvent> {
        private final ConfigLifecycle lifecycle;

        StaleSources(ConfigLifecycle lifecycle) {
            this.lifecycle = lifecycle;
        }

        @Override
        public void onApplicationEvent(EnvironmentChangeEvent event) {
            lifecycle.environmentChanged();
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
    @ConditionalOnClass(name = "javax.servlet.Filter")
    static class Javax {
        @Bean
        JavaxGateFilter rollcallJavaxGateFilter(ConfigLifecycle lifecycle) {
            return new JavaxGateFilter(lifecycle.gate);
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
    @ConditionalOnClass(name = "jakarta.servlet.Filter")
    static class Jakarta {
        @Bean
        JakartaGateFilter rollcallJakartaGateFilter(ConfigLifecycle lifecycle) {
            return new JakartaGateFilter(lifecycle.gate);
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.REACTIVE)
    static class Reactive {
        @Bean
        ReactiveGateFilter rollcallReactiveGateFilter(ConfigLifecycle lifecycle) {
            return new ReactiveGateFilter(lifecycle.gate);
        }
    }
}
