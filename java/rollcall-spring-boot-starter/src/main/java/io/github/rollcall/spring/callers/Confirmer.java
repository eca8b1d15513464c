package io.github.rollcall.spring.callers;

import com.alibaba.nacos.api.naming.pojo.ServiceInfo;
import com.alibaba.nacos.common.remote.client.Connection;
import io.github.rollcall.spring.discovery.NamingClient;
import io.github.rollcall.spring.discovery.Subscriptions;
import java.net.InetSocketAddress;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ApplicationListener;
import org.springframework.context.SmartLifecycle;
import org.springframework.context.event.ContextClosedEvent;

/** Tells the server which list the application chooses from, and at which addresses outside it calls are under way. */
final class Confirmer implements SmartLifecycle, ApplicationListener<ContextClosedEvent> {
    private static final Logger LOG = LoggerFactory.getLogger(Confirmer.class);
    /** It looks, and does not listen: the SDK's events leave out lists that look alike, and end with the first SIGTERM hook. */
    private static final long LOOK_MILLIS = 25;
    private static final long RETRY_MILLIS = 1000;

    private final ApplicationContext context;
    private final Subscriptions subscriptions;
    private final Callees callees;
    private final Predicate<ServiceInfo> keepsNoCopy;
    /** By the SDK's key. Only the thread uses it. */
    private final Map<String, Progress> progress = new HashMap<>();
    private volatile Thread thread;
    private volatile boolean closing;

    Confirmer(ApplicationContext context, Subscriptions subscriptions, Callees callees, Predicate<ServiceInfo> keepsNoCopy) {
        this.context = context;
        this.subscriptions = subscriptions;
        this.callees = callees;
        this.keepsNoCopy = keepsNoCopy;
    }

    private void run() {
        try {
            while (thread == Thread.currentThread()) {
                Thread.sleep(confirmAll() ? LOOK_MILLIS : RETRY_MILLIS);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        } catch (RuntimeException | LinkageError e) {
            LOG.warn("This application no longer confirms drains, so they will wait for it", e);
        }
    }

    private synchronized boolean confirmAll() {
        NamingClient client = subscriptions.client();
        if (client == null || client.lists().isEmpty()) {
            return true;
        }
        if (!client.reachesRollcall()) {
            return false;
        }
        Connection connection = client.connection();
        progress.keySet().retainAll(client.lists().keySet());
        for (Map.Entry<String, ServiceInfo> entry : client.lists().entrySet()) {
            ServiceInfo list = entry.getValue();
            if (keepsNoCopy.test(list)) {
                Progress state = progress.get(entry.getKey());
                if (state == null || state.list != list || state.connection != connection) {
                    state = new Progress(connection, list);
                    progress.put(entry.getKey(), state);
                }
                if (!state.confirm(client)) {
                    return false;
                }
            }
        }
        return true;
    }

    /** How far the server is told of one list on one connection. */
    private final class Progress {
        private final Connection connection;
        private final ServiceInfo list;
        private final long seen = System.nanoTime();
        private Set<InetSocketAddress> told;

        Progress(Connection connection, ServiceInfo list) {
            this.connection = connection;
            this.list = list;
        }

        boolean confirm(NamingClient client) {
            if (told != null && told.isEmpty()) {
                return true;
            }
            Set<InetSocketAddress> calling = callees.calls(list.getName()).addresses(seen).orElse(null);
            if (calling == null) {
                return true;
            }
            list.getHosts().forEach(listed -> calling.remove(Calls.address(listed.getIp(), listed.getPort())));
            if (calling.equals(told) || client.confirm(connection, list, calling, false)) {
                told = calling;
                return true;
            }
            return false;
        }
    }

    /** Without this, the server would wait for the application to come back on a new connection. */
    private void confirmStopped() {
        NamingClient client = subscriptions.client();
        if (client == null || client.lists().isEmpty() || !client.reachesRollcall()) {
            return;
        }
        for (ServiceInfo list : client.lists().values()) {
            boolean idle = callees.calls(list.getName()).addresses(System.nanoTime()).equals(Optional.of(Collections.emptySet()));
            if (idle && !client.confirm(client.connection(), list, Collections.emptySet(), true)) {
                return;
            }
        }
    }

    @Override
    public void onApplicationEvent(ContextClosedEvent event) {
        closing |= event.getApplicationContext() == context;
    }

    @Override
    public void start() {
        thread = new Thread(this::run, "rollcall-confirmer");
        thread.setDaemon(true);
        thread.start();
    }

    @Override
    public void stop() {
        thread = null;
        if (closing) {
            synchronized (this) {
                confirmStopped();
            }
        }
    }

    @Override
    public boolean isRunning() {
        return thread != null;
    }

    /** It starts before all that make calls, and stops after them. */
    @Override
    public int getPhase() {
        return Integer.MIN_VALUE;
    }
}
