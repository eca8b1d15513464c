package io.github.rollcall.spring.actuate;

import com.alibaba.nacos.common.remote.client.RpcClientFactory;
import io.github.rollcall.spring.config.ConfigStates;
import io.github.rollcall.spring.discovery.Subscriptions;
import io.micrometer.core.instrument.binder.MeterBinder;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.actuate.health.Health;
import org.springframework.boot.actuate.health.HealthIndicator;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** Shows the connections, the lists and the configs to Actuator and Micrometer, where the application has those. */
@AutoConfiguration
@ConditionalOnClass(RpcClientFactory.class)
@ConditionalOnProperty(name = {"rollcall.enabled", "rollcall.actuator.enabled"}, matchIfMissing = true)
public class ActuatorAutoConfiguration {
    @Bean
    RegistryState rollcallRegistryState(ObjectProvider<Subscriptions> subscriptions, ObjectProvider<ConfigStates> configs) {
        return new RegistryState(subscriptions.getIfAvailable(), configs.getIfAvailable());
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(MeterBinder.class)
    static class Meters {
        @Bean
        RegistryMeters rollcallMeters(RegistryState state) {
            return new RegistryMeters(state);
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(HealthIndicator.class)
    static class HealthUntilBoot3 {
        @Bean
        HealthIndicator rollcallHealthIndicator(RegistryState state) {
            return () -> Health.status(state.status()).withDetails(state.details()).build();
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(org.springframework.boot.health.contributor.HealthIndicator.class)
    static class HealthFromBoot4 {
        @Bean
        org.springframework.boot.health.contributor.HealthIndicator rollcallHealthIndicator(RegistryState state) {
            return () -> org.springframework.boot.health.contributor.Health.status(state.status())
                    .withDetails(state.details()).build();
        }
    }
}
