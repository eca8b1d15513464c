package io.github.rollcall.spring.provider;

import com.alibaba.cloud.nacos.NacosDiscoveryProperties;
import com.alibaba.cloud.nacos.NacosServiceManager;
import com.alibaba.cloud.nacos.registry.NacosRegistration;
import com.alibaba.cloud.nacos.registry.NacosServiceRegistry;
import io.github.rollcall.spring.discovery.WarmUp;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.cloud.client.serviceregistry.Registration;

/**
 * Registers the application as disabled, and enables it once it is ready. Registering at the usual time keeps
 * Alibaba's fail-fast, and its events, as they are.
 */
@SuppressWarnings("unchecked") // Alibaba's getStatus, which it inherits.
final class ReadyRegistry extends NacosServiceRegistry {
    private static final Logger LOG = LoggerFactory.getLogger(ReadyRegistry.class);
    private static final long RETRY_MILLIS = 1000;

    private final NacosServiceManager manager;
    private final NacosDiscoveryProperties properties;
    private final BooleanSupplier connectedToRollcall;
    private final ProviderSettings settings;
    private final CountDownLatch ready = new CountDownLatch(1);
    /** The application's own registration while it is registered, and whether that waits to be enabled. */
    private Registration own;
    private boolean waiting;
    private volatile boolean keepOpen;

    ReadyRegistry(NacosServiceManager manager, NacosDiscoveryProperties properties, BooleanSupplier connectedToRollcall,
            ProviderSettings settings) {
        super(manager, properties);
        this.manager = manager;
        this.properties = properties;
        this.connectedToRollcall = connectedToRollcall;
        this.settings = settings;
    }

    @Override
    public synchronized void register(Registration registration) {
        if (!isOwn(registration)) {
            super.register(registration);
            return;
        }
        waiting = ready.getCount() > 0 && properties.isInstanceEnabled() && reachesRollcall();
        if (waiting) {
            registerDisabled(registration);
            Thread timer = new Thread(this::enableAtLast, "rollcall-ready");
            timer.setDaemon(true);
            timer.start();
        } else {
            super.register(registration);
        }
        own = registration;
    }

    /** An application may register further services, each with properties of its own. */
    private boolean isOwn(Registration registration) {
        return registration instanceof NacosRegistration
                && ((NacosRegistration) registration).getNacosDiscoveryProperties() == properties;
    }

    private boolean reachesRollcall() {
        manager.getNamingService(); // It connects, as registering would.
        return connectedToRollcall.getAsBoolean();
    }

    /** Alibaba 2021 has setStatus make an operator's edit, which would outlive the process. */
    private void registerDisabled(Registration registration) {
        boolean enabled = properties.isInstanceEnabled();
        properties.setInstanceEnabled(false);
        try {
            super.register(registration);
        } finally {
            properties.setInstanceEnabled(enabled);
        }
    }

    /** An application with a runner that never returns is never ready, and yet it serves. */
    private void enableAtLast() {
        try {
            if (!ready.await(settings.readyTimeout.toMillis(), TimeUnit.MILLISECONDS)) {
                LOG.warn("The application is not ready after {} s (rollcall.provider.ready-timeout), and is listed all the same",
                        settings.readyTimeout.getSeconds());
                ready();
            }
            while (!enable()) {
                Thread.sleep(RETRY_MILLIS);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    synchronized void ready() {
        ready.countDown();
        enable();
    }

    /** Returns false if it must be tried again. The SDK does that itself only for an ephemeral instance. */
    private synchronized boolean enable() {
        if (!waiting || own == null) {
            return true;
        }
        if (!settings.warmUp.isZero()) {
            WarmUp.begin(own.getMetadata(), settings.warmUp);
        }
        try {
            super.register(own);
            waiting = false;
        } catch (RuntimeException e) {
            waiting = !properties.isEphemeral();
            LOG.warn("The instance is not listed yet, and will be once the registry takes it: {}", e.toString());
        }
        return !waiting;
    }

    /** Ends the wait for readiness, and returns the registration that callers may use, or null. */
    synchronized Registration beginStop() {
        Registration listed = waiting ? null : own;
        waiting = false;
        ready.countDown();
        return listed;
    }

    /** Alibaba's deregistration leaves a persistent instance listed. The next process enables it by registering. */
    synchronized void disablePersistent() {
        if (own != null && !properties.isEphemeral()) {
            registerDisabled(own);
        }
    }

    synchronized void deregisterOwn() {
        if (own != null) {
            deregister(own);
        }
    }

    @Override
    public synchronized void setStatus(Registration registration, String status) {
        waiting &= registration != own; // The application decides for itself.
        super.setStatus(registration, status);
    }

    @Override
    public synchronized void deregister(Registration registration) {
        if (registration == own) {
            own = null;
        }
        super.deregister(registration);
    }

    /** While it drains, the application still makes calls. Spring closes the SDK later, through the bean that this replaced. */
    void keepOpen() {
        keepOpen = true;
    }

    @Override
    public void close() {
        if (!keepOpen) {
            super.close();
        }
    }
}
