package io.github.rollcall.spring.provider;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;

import com.alibaba.cloud.nacos.NacosDiscoveryProperties;
import com.alibaba.cloud.nacos.NacosServiceManager;
import com.alibaba.cloud.nacos.registry.NacosRegistration;
import com.alibaba.cloud.nacos.registry.NacosServiceRegistry;
import com.alibaba.nacos.api.exception.NacosException;
import com.alibaba.nacos.api.naming.NamingService;
import com.alibaba.nacos.api.naming.pojo.Instance;
import io.github.rollcall.spring.discovery.Subscriptions;
import java.lang.reflect.Proxy;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.boot.availability.AvailabilityChangeEvent;
import org.springframework.boot.availability.ReadinessState;
import org.springframework.context.ApplicationEvent;
import org.springframework.context.event.ContextClosedEvent;
import org.springframework.context.support.GenericApplicationContext;
import org.springframework.core.env.StandardEnvironment;

@Timeout(60)
class ProviderTest {
    private final BlockingQueue<String> registered = new LinkedBlockingQueue<>();
    private final AtomicInteger refusals = new AtomicInteger();
    private final NacosServiceManager manager = new NacosServiceManager() {
        @Override
        public NamingService getNamingService() {
            return (NamingService) Proxy.newProxyInstance(getClass().getClassLoader(), new Class<?>[] {NamingService.class},
                    (sdk, method, args) -> {
                        if (refusals.getAndDecrement() > 0) {
                            throw new NacosException(NacosException.SERVER_ERROR, "no quorum");
                        }
                        registered.add(args[0] + (((Instance) args[2]).isEnabled() ? " on" : " off"));
                        return null;
                    });
        }
    };
    private final NacosDiscoveryProperties orders = properties("orders");
    private final ProviderSettings settings = new ProviderSettings(new StandardEnvironment());
    private final ReadyRegistry registry = new ReadyRegistry(manager, orders, () -> true, settings);
    private final GenericApplicationContext context = new GenericApplicationContext();

    private static NacosDiscoveryProperties properties(String service) {
        NacosDiscoveryProperties properties = new NacosDiscoveryProperties();
        properties.setService(service);
        properties.setIp("127.0.0.1");
        return properties;
    }

    private void register(NacosDiscoveryProperties properties) {
        registry.register(new NacosRegistration(null, properties, context));
    }

    @Test
    void aSecondServiceDoesNotKeepTheFirstDisabled() {
        register(orders);
        register(properties("orders-socket"));
        registry.ready();
        assertEquals("[orders off, orders-socket on, orders on]", registered.toString());
        assertEquals("orders", registry.beginStop().getServiceId());
    }

    @Test
    void aPersistentInstanceIsEnabledOnceTheRegistryIsBack() throws InterruptedException {
        orders.setEphemeral(false);
        register(orders);
        refusals.set(2);
        registry.ready();
        assertEquals("orders off", registered.take());
        assertEquals("orders on", registered.take());
    }

    @Test
    void aSecondRegistryIsLeftAlone() {
        Object second = new NacosServiceRegistry(new NacosServiceManager(), properties("elsewhere"));
        assertSame(second, ProviderAutoConfiguration.rollcallReadyRegistry(context)
                .postProcessAfterInitialization(second, "second"));
    }

    @Test
    void aBeanThatTheRegistryNeedsMayPublishAnEvent() {
        context.registerBean(NacosServiceRegistry.class, () -> {
            context.publishEvent("a customizer has started");
            return registry;
        });
        context.registerBean(Provider.class, () -> new Provider(context, settings, new Requests()));
        context.refresh();
        register(orders);
        AvailabilityChangeEvent.publish(context, ReadinessState.ACCEPTING_TRAFFIC);
        assertEquals("[orders off, orders on]", registered.toString());
    }

    @Test
    void aDrainThatFailsSkipsNoOtherListener() {
        context.registerBean(NacosServiceRegistry.class, () -> registry);
        context.registerBean(Subscriptions.class, () -> {
            throw new IllegalStateException("any fault");
        }, definition -> definition.setLazyInit(true));
        context.addApplicationListener(new Provider(context, settings, new Requests()));
        context.refresh();
        AtomicInteger closed = new AtomicInteger();
        context.addApplicationListener((ApplicationEvent event) -> closed.addAndGet(event instanceof ContextClosedEvent ? 1 : 0));
        context.close();
        assertEquals(1, closed.get());
    }
}
