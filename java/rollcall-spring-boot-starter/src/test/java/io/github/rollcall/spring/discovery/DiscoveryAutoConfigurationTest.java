package io.github.rollcall.spring.discovery;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.alibaba.cloud.nacos.NacosDiscoveryProperties;
import com.alibaba.cloud.nacos.NacosServiceManager;
import org.junit.jupiter.api.Test;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;

class DiscoveryAutoConfigurationTest {
    private static boolean takesPart(String... managers) {
        try (AnnotationConfigApplicationContext context = new AnnotationConfigApplicationContext()) {
            context.getBeanFactory().registerSingleton("nacosProperties", new NacosDiscoveryProperties());
            for (String name : managers) {
                context.registerBean(name, NacosServiceManager.class);
            }
            context.register(DiscoveryAutoConfiguration.class);
            context.refresh();
            return context.containsBean("rollcallSubscriptions");
        }
    }

    @Test
    void anApplicationWithTwoRegistriesStarts() {
        assertTrue(takesPart("nacosServiceManager"));
        assertFalse(takesPart("nacosServiceManager", "second"));
    }
}
