package io.github.rollcall.spring.provider;

import com.alibaba.cloud.nacos.NacosDiscoveryProperties;
import com.alibaba.cloud.nacos.NacosServiceManager;
import com.alibaba.cloud.nacos.registry.NacosAutoServiceRegistration;
import com.alibaba.cloud.nacos.registry.NacosServiceRegistry;
import io.github.rollcall.spring.discovery.DiscoveryAutoConfiguration;
import io.github.rollcall.spring.discovery.Subscriptions;
import java.util.EventListener;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.boot.web.servlet.ServletListenerRegistrationBean;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.Order;
import org.springframework.core.env.Environment;
import org.springframework.web.server.WebFilter;

/** Lists the application once it is ready, and drains it when it stops. */
@AutoConfiguration(after = DiscoveryAutoConfiguration.class,
        afterName = "com.alibaba.cloud.nacos.registry.NacosServiceRegistryAutoConfiguration")
@ConditionalOnClass(NacosServiceRegistry.class)
@ConditionalOnBean({Subscriptions.class, NacosAutoServiceRegistration.class})
@ConditionalOnProperty(name = "rollcall.provider.enabled", matchIfMissing = true)
public class ProviderAutoConfiguration {
    @Bean
    ProviderSettings rollcallProviderSettings(Environment environment) {
        return new ProviderSettings(environment);
    }

    @Bean
    static BeanPostProcessor rollcallReadyRegistry(BeanFactory beans) {
        return new BeanPostProcessor() {
            @Override
            public Object postProcessAfterInitialization(Object bean, String name) {
                // Another of that class is the application's own, for a second registry or group.
                if (bean.getClass() != NacosServiceRegistry.class || !name.equals("nacosServiceRegistry")) {
                    return bean;
                }
                return new ReadyRegistry(beans.getBean(NacosServiceManager.class), beans.getBean(NacosDiscoveryProperties.class),
                        beans.getBean(Subscriptions.class)::reachesRollcall, beans.getBean(ProviderSettings.class));
            }
        };
    }

    @Bean
    Provider rollcallProvider(ApplicationContext context, ProviderSettings settings, Requests requests) {
        return new Provider(context, settings, requests);
    }

    @Bean
    Requests rollcallRequests() {
        return new Requests();
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
    static class Servlet {
        @Bean
        ServletListenerRegistrationBean<EventListener> rollcallServletRequests(Requests requests) {
            Class<?> type = ServletListenerRegistrationBean.getSupportedTypes().stream()
                    .filter(listener -> listener.getSimpleName().equals("ServletRequestListener")).findFirst().get();
            return new ServletListenerRegistrationBean<>(requests.servletListener(type));
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.REACTIVE)
    static class Reactive {
        @Bean
        @Order(Ordered.HIGHEST_PRECEDENCE)
        WebFilter rollcallReactiveRequests(Requests requests) {
            return (exchange, chain) -> chain.filter(exchange).doFirst(requests::begin).doFinally(signal -> requests.end());
        }
    }
}
