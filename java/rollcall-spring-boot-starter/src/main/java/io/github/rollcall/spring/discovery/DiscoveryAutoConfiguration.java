package io.github.rollcall.spring.discovery;

import com.alibaba.cloud.nacos.NacosDiscoveryProperties;
import com.alibaba.cloud.nacos.NacosServiceManager;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.autoconfigure.condition.ConditionalOnSingleCandidate;
import org.springframework.context.annotation.Bean;

/** What callers and providers share. */
@AutoConfiguration(afterName = {
    "com.alibaba.cloud.nacos.NacosServiceAutoConfiguration", "com.alibaba.cloud.nacos.discovery.NacosDiscoveryAutoConfiguration"})
@ConditionalOnClass(NacosServiceManager.class)
@ConditionalOnSingleCandidate(NacosServiceManager.class)
@ConditionalOnBean(NacosDiscoveryProperties.class)
@ConditionalOnProperty(name = "rollcall.enabled", matchIfMissing = true)
public class DiscoveryAutoConfiguration {
    @Bean
    Subscriptions rollcallSubscriptions(NacosServiceManager manager, NacosDiscoveryProperties properties) {
        return new Subscriptions(manager, properties);
    }
}
