package io.github.rollcall.spring.callers;

import io.github.rollcall.spring.discovery.Subscriptions;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.cloud.loadbalancer.cache.LoadBalancerCacheProperties;
import org.springframework.cloud.loadbalancer.support.LoadBalancerClientFactory;
import org.springframework.context.annotation.Bean;
import org.springframework.core.env.Environment;

/** The beans in the context that Spring Cloud LoadBalancer makes for each service. */
class EachService {
    @Bean
    static LoadBalancerSetup rollcallLoadBalancerSetup(Environment environment, Subscriptions subscriptions, Callees callees,
            ObjectProvider<LoadBalancerCacheProperties> cache) {
        return new LoadBalancerSetup(LoadBalancerClientFactory.getName(environment), subscriptions, callees,
                cache.getIfAvailable(LoadBalancerCacheProperties::new).getTtl(),
                environment.getProperty("rollcall.callers.trust-custom", Boolean.class, false));
    }

    @Bean
    BlockingCalls rollcallBlockingCalls(Environment environment, Callees callees) {
        return new BlockingCalls(callees.calls(LoadBalancerClientFactory.getName(environment)));
    }
}
