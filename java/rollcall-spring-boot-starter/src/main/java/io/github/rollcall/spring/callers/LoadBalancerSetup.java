package io.github.rollcall.spring.callers;

import io.github.rollcall.spring.discovery.Subscriptions;
import java.time.Duration;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.cloud.loadbalancer.core.CachingServiceInstanceListSupplier;
import org.springframework.cloud.loadbalancer.core.DelegatingServiceInstanceListSupplier;
import org.springframework.cloud.loadbalancer.core.DiscoveryClientServiceInstanceListSupplier;
import org.springframework.cloud.loadbalancer.core.HealthCheckServiceInstanceListSupplier;
import org.springframework.cloud.loadbalancer.core.ReactorLoadBalancer;
import org.springframework.cloud.loadbalancer.core.ServiceInstanceListSupplier;

/** Puts {@link PresentInstances} into one service's load balancer, and finds out whether another part may keep a list. */
final class LoadBalancerSetup implements BeanPostProcessor, SmartInitializingSingleton {
    private static final Logger LOG = LoggerFactory.getLogger(LoadBalancerSetup.class);

    private final String service;
    private final Subscriptions subscriptions;
    private final Callees callees;
    private final Duration ttl;
    private final boolean trustCustom;
    /** A part that may keep a list, or null. */
    private volatile Class<?> doubtful;

    LoadBalancerSetup(String service, Subscriptions subscriptions, Callees callees, Duration ttl, boolean trustCustom) {
        this.service = service;
        this.subscriptions = subscriptions;
        this.callees = callees;
        this.ttl = ttl;
        this.trustCustom = trustCustom;
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        if (bean instanceof ReactorLoadBalancer) {
            judge(bean);
        }
        if (!(bean instanceof ServiceInstanceListSupplier)) {
            return bean;
        }
        ServiceInstanceListSupplier chain = (ServiceInstanceListSupplier) bean;
        boolean done = false;
        boolean cached = false;
        for (ServiceInstanceListSupplier part = chain; part != null; part = delegateOf(part)) {
            judge(part);
            done |= part instanceof PresentInstances; // Spring's retries wrap another bean.
            cached |= part instanceof CachingServiceInstanceListSupplier;
        }
        return done ? chain : insert(chain, cached);
    }

    /** Replaces the cache of a chain. In one that has none it goes over the source, for the sake of warm-ups. */
    private ServiceInstanceListSupplier insert(ServiceInstanceListSupplier part, boolean cached) {
        ServiceInstanceListSupplier below = delegateOf(part);
        if (part.getClass() == CachingServiceInstanceListSupplier.class) {
            return present(below, ttl);
        } else if (!cached && part.getClass() == DiscoveryClientServiceInstanceListSupplier.class) {
            return present(part, Duration.ZERO);
        } else if (below != null) {
            new DirectFieldAccessor(part).setPropertyValue("delegate", insert(below, cached));
        }
        return part;
    }

    private PresentInstances present(ServiceInstanceListSupplier source, Duration keep) {
        return new PresentInstances(source, () -> subscriptions.list(service), keep, () -> doubtful == null);
    }

    private static ServiceInstanceListSupplier delegateOf(ServiceInstanceListSupplier part) {
        return part instanceof DelegatingServiceInstanceListSupplier
                ? ((DelegatingServiceInstanceListSupplier) part).getDelegate() : null;
    }

    /** Of the parts that Spring and Alibaba ship, only the health check keeps a list of its own. */
    private void judge(Object part) {
        String type = part.getClass().getName();
        boolean stock = part instanceof PresentInstances || type.startsWith("org.springframework.cloud.loadbalancer.core.")
                || type.startsWith("com.alibaba.cloud.nacos.loadbalancer.");
        if (part instanceof HealthCheckServiceInstanceListSupplier || !stock && !trustCustom) {
            doubtful = part.getClass();
        }
    }

    @Override
    public void afterSingletonsInstantiated() {
        callees.balancedBy(service, doubtful == null);
        if (doubtful != null) {
            LOG.info("Drains of {} will wait for this application, since {} may keep an old list."
                    + " If a class of your own keeps none, set rollcall.callers.trust-custom=true", service, doubtful.getName());
        }
    }
}
