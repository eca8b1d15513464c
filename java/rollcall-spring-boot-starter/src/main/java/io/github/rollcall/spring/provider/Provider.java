package io.github.rollcall.spring.provider;

import com.alibaba.cloud.nacos.NacosDiscoveryProperties;
import com.alibaba.cloud.nacos.registry.NacosAutoServiceRegistration;
import com.alibaba.cloud.nacos.registry.NacosServiceRegistry;
import com.alibaba.nacos.api.PropertyKeyConst;
import io.github.rollcall.Drain;
import io.github.rollcall.spring.discovery.NamingClient;
import io.github.rollcall.spring.discovery.Subscriptions;
import java.util.Properties;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.beans.BeanWrapper;
import org.springframework.beans.BeanWrapperImpl;
import org.springframework.boot.availability.AvailabilityChangeEvent;
import org.springframework.boot.availability.ReadinessState;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.cloud.client.serviceregistry.Registration;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ApplicationEvent;
import org.springframework.context.ApplicationListener;
import org.springframework.context.event.ContextClosedEvent;
import org.springframework.core.Ordered;

/**
 * Has the application listed when it is ready, and drains it before anything of it stops. Spring makes this at the first
 * event of any kind, which a bean that Alibaba's beans need may publish. So it asks for those only when it needs them.
 */
final class Provider implements ApplicationListener<ApplicationEvent>, Ordered {
    private static final Logger LOG = LoggerFactory.getLogger(Provider.class);
    /** The longest that requests keep the application up after the verdict, and after the drain's timeout. */
    private static final long AFTER_VERDICT_MILLIS = 10_000;
    private static final long AFTER_TIMEOUT_MILLIS = 5000;

    private final ApplicationContext context;
    private final ProviderSettings settings;
    private final Requests requests;

    Provider(ApplicationContext context, ProviderSettings settings, Requests requests) {
        this.context = context;
        this.settings = settings;
        this.requests = requests;
    }

    @Override
    public void onApplicationEvent(ApplicationEvent event) {
        if (event.getSource() instanceof ApplicationContext && event.getSource() != context) {
            return;
        }
        if (event instanceof ContextClosedEvent) {
            try {
                registries().forEach(this::stop);
            } catch (RuntimeException e) { // Spring would skip the listeners that follow.
                LOG.warn("Stopping without a drain", e);
            }
        } else if (event instanceof AvailabilityChangeEvent
                && ((AvailabilityChangeEvent<?>) event).getState() == ReadinessState.ACCEPTING_TRAFFIC) {
            registries().forEach(ReadyRegistry::ready);
        }
    }

    /** There is none if the application has put a ServiceRegistry of its own in the place of Alibaba's. */
    private Stream<ReadyRegistry> registries() {
        return context.getBeanProvider(NacosServiceRegistry.class).stream()
                .filter(ReadyRegistry.class::isInstance).map(ReadyRegistry.class::cast);
    }

    private void stop(ReadyRegistry registry) {
        Registration listed = registry.beginStop();
        NamingClient client = context.getBean(Subscriptions.class).client();
        if (listed == null || client == null || !client.reachesRollcall()) {
            return;
        }
        NacosDiscoveryProperties properties = context.getBean(NacosDiscoveryProperties.class);
        Properties nacos = properties.getNacosProperties();
        nacos.setProperty(PropertyKeyConst.NAMESPACE, client.namespace());
        Drain drain = new Drain(nacos, settings.drainTimeout);
        if (!drain.prepare(listed.getServiceId(), properties.getGroup(), listed.getHost(), listed.getPort())) {
            return;
        }
        registry.keepOpen();
        registry.disablePersistent();
        context.getBeanProvider(NacosAutoServiceRegistration.class).ifUnique(NacosAutoServiceRegistration::stop);
        registry.deregisterOwn(); // If the application registered by itself.
        drain.await();
        try {
            long left = settings.drainTimeout.toMillis() + AFTER_TIMEOUT_MILLIS - drain.spentMillis();
            requests.awaitQuiet(Math.min(AFTER_VERDICT_MILLIS, left));
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        shortenAlibabasWait(properties, drain.spentMillis());
    }

    /** Newer versions sleep 10 s after they deregister. The drain stands in for that, or counts towards a time that was set. */
    private void shortenAlibabasWait(NacosDiscoveryProperties properties, long spentMillis) {
        BeanWrapper alibaba = new BeanWrapperImpl(properties);
        if (alibaba.isWritableProperty("gracefulShutdownWaitTime")) {
            int asked = Binder.get(context.getEnvironment())
                    .bind("spring.cloud.nacos.discovery.graceful-shutdown-wait-time", Integer.class).orElse(0);
            alibaba.setPropertyValue("gracefulShutdownWaitTime", (int) Math.max(0, asked - spentMillis));
        }
    }

    /** From Spring 6.1 this overrides, so that the stop waits even where events are published on other threads. */
    public boolean supportsAsyncExecution() {
        return false;
    }

    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE;
    }
}
