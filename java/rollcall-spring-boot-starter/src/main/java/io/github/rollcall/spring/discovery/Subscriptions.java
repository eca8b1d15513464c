package io.github.rollcall.spring.discovery;

import com.alibaba.cloud.nacos.NacosDiscoveryProperties;
import com.alibaba.cloud.nacos.NacosServiceManager;
import com.alibaba.nacos.api.naming.NamingService;
import com.alibaba.nacos.api.naming.pojo.ServiceInfo;
import java.lang.reflect.Field;
import java.time.Duration;
import java.util.Map;
import java.util.TreeMap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.util.ReflectionUtils;

/** A view of what the application's NamingService subscribes to. It never makes one, and opens no connection. */
public final class Subscriptions {
    private static final Logger LOG = LoggerFactory.getLogger(Subscriptions.class);
    /** Its getter would make a NamingService if there is none. */
    private static final Field SDK = ReflectionUtils.findField(NacosServiceManager.class, "namingService");

    private final NacosServiceManager manager;
    private final NacosDiscoveryProperties properties;
    private volatile NamingService sdk;
    private volatile NamingClient client;

    Subscriptions(NacosServiceManager manager, NacosDiscoveryProperties properties) {
        this.manager = manager;
        this.properties = properties;
        if (SDK != null) {
            ReflectionUtils.makeAccessible(SDK);
        }
    }

    /** Returns null before the application first uses the registry, after it has closed it, and for an unknown SDK. */
    public NamingClient client() {
        NamingService current = SDK == null ? null : (NamingService) ReflectionUtils.getField(SDK, manager);
        if (current != sdk) {
            follow(current);
        }
        return client;
    }

    /** Reports whether the SDK is connected to Rollcall. */
    public boolean reachesRollcall() {
        NamingClient current = client();
        return current != null && current.reachesRollcall();
    }

    private synchronized void follow(NamingService current) {
        if (current == sdk) {
            return;
        }
        try {
            client = current == null ? null : new NamingClient(current);
        } catch (RuntimeException | LinkageError e) {
            client = null;
            LOG.warn("Rollcall's starter does not know this Nacos SDK, and leaves callers and providers as they are", e);
        }
        sdk = current;
    }

    /** Returns the SDK's present list of a service, or null. */
    public ServiceInfo list(String service) {
        NamingClient current = client();
        return current == null ? null : current.lists().get(properties.getGroup() + "@@" + service);
    }

    /** The lists by the name of their service. */
    public Map<String, Listed> lists() {
        Map<String, Listed> lists = new TreeMap<>();
        NamingClient current = client();
        if (current != null) {
            current.lists().values().forEach(list -> lists.put(list.getName(), new Listed(list)));
        }
        return lists;
    }

    /** One list. */
    public static final class Listed {
        private final ServiceInfo list;

        private Listed(ServiceInfo list) {
            this.list = list;
        }

        /** The time since the server sent it. A service that does not change has an old list. */
        public Duration age() {
            return Duration.ofMillis(Math.max(0, System.currentTimeMillis() - list.getLastRefTime()));
        }

        /** The number of instances that may be called. */
        public int instances() {
            return (int) list.getHosts().stream().filter(i -> i.isHealthy() && i.isEnabled() && i.getWeight() > 0).count();
        }
    }
}
