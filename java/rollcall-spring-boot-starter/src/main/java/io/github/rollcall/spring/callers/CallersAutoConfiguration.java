package io.github.rollcall.spring.callers;

import com.alibaba.cloud.nacos.NacosDiscoveryProperties;
import com.alibaba.cloud.nacos.discovery.NacosWatch;
import io.github.rollcall.spring.discovery.DiscoveryAutoConfiguration;
import io.github.rollcall.spring.discovery.Subscriptions;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.cloud.loadbalancer.annotation.LoadBalancerClients;
import org.springframework.cloud.loadbalancer.support.LoadBalancerClientFactory;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.util.function.SingletonSupplier;

/** Has a push take effect in Spring Cloud LoadBalancer at once, and confirms that to the server. */
@AutoConfiguration(after = DiscoveryAutoConfiguration.class)
@ConditionalOnClass({LoadBalancerClientFactory.class, NacosDiscoveryProperties.class})
@ConditionalOnBean(Subscriptions.class)
@ConditionalOnProperty(name = "rollcall.callers.enabled", matchIfMissing = true)
@LoadBalancerClients(defaultConfiguration = EachService.class)
public class CallersAutoConfiguration {
    @Bean
    Callees rollcallCallees() {
        return new Callees();
    }

    @Bean
    Confirmer rollcallConfirmer(ApplicationContext context, Subscriptions subscriptions, Callees callees,
            NacosDiscoveryProperties properties) {
        // A Gateway that makes its routes from the registry follows every service, and a NacosWatch the application's own.
        boolean followsAll = context.containsBean("discoveryClientRouteDefinitionLocator");
        boolean followsItself = context.getBeanNamesForType(NacosWatch.class, false, false).length > 0;
        return new Confirmer(context, subscriptions, callees, list -> callees.keepsNoCopy(list, properties.getGroup(),
                followsItself && list.getName().equals(properties.getService()), followsAll));
    }

    @Bean
    @ConditionalOnClass(name = "org.springframework.web.reactive.function.client.WebClient")
    static BeanPostProcessor rollcallWebClientCalls(ObjectProvider<Callees> callees) {
        return new WebClientCalls(SingletonSupplier.of(callees::getObject));
    }

    @Bean
    @ConditionalOnClass(name = "org.springframework.cloud.gateway.filter.ReactiveLoadBalancerClientFilter")
    static BeanPostProcessor rollcallGatewayCalls(ObjectProvider<Callees> callees) {
        return new GatewayCalls(SingletonSupplier.of(callees::getObject));
    }
}
