package io.github.rollcall.spring.identity;

import io.github.rollcall.Identity;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.commons.logging.LogFactory;
import org.springframework.boot.context.config.ConfigDataLocation;
import org.springframework.boot.context.config.ConfigDataLocationResolver;
import org.springframework.boot.context.config.ConfigDataLocationResolverContext;
import org.springframework.boot.context.config.ConfigDataResource;
import org.springframework.boot.context.event.ApplicationEnvironmentPreparedEvent;
import org.springframework.boot.context.event.ApplicationStartingEvent;
import org.springframework.boot.context.event.SpringApplicationEvent;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.context.ApplicationListener;
import org.springframework.core.Ordered;
import org.springframework.util.StringUtils;

/** Declares the {@link Identity} from the local settings, before the first request to the server. */
public final class DeclareIdentity implements ApplicationListener<SpringApplicationEvent> {
    private static final String DISCOVERY = "spring.cloud.nacos.discovery.";
    private static volatile String manifestVersion;

    @Override
    public void onApplicationEvent(SpringApplicationEvent event) {
        Class<?> main = event.getSpringApplication().getMainApplicationClass();
        if (event instanceof ApplicationStartingEvent && main != null && main.getPackage() != null) {
            manifestVersion = main.getPackage().getImplementationVersion();
        } else if (event instanceof ApplicationEnvironmentPreparedEvent) {
            declare(Binder.get(((ApplicationEnvironmentPreparedEvent) event).getEnvironment()));
        }
    }

    private static void declare(Binder settings) {
        try {
            String name = first(settings, "rollcall.identity.name", "project.name", "spring.application.name",
                    DISCOVERY + "service");
            if (name != null && on(settings, "rollcall.enabled") && on(settings, "rollcall.identity.enabled")) {
                Identity.declare(name, labels(settings));
            }
        } catch (RuntimeException e) {
            LogFactory.getLog(DeclareIdentity.class).warn("Rollcall is not told this application's name: " + e);
        }
    }

    private static Map<String, String> labels(Binder settings) {
        Map<String, String> labels = new TreeMap<>();
        String version = first(settings, DISCOVERY + "metadata.version", "spring.application.version");
        labels.put("version", version == null ? manifestVersion : version);
        labels.put("zone", first(settings, DISCOVERY + "metadata.zone", "spring.cloud.loadbalancer.zone"));
        // These tell processes on one host apart, and stay the same over a restart.
        labels.put("ip", first(settings, DISCOVERY + "ip"));
        labels.put("port", first(settings, "server.port"));
        settings.bind("rollcall.identity.labels", Bindable.mapOf(String.class, String.class)).ifBound(labels::putAll);
        labels.values().removeIf(value -> !StringUtils.hasText(value));
        return labels;
    }

    private static String first(Binder settings, String... names) {
        for (String name : names) {
            String value = settings.bind(name, String.class).orElse(null);
            if (StringUtils.hasText(value)) {
                return value;
            }
        }
        return null;
    }

    private static boolean on(Binder settings, String name) {
        return settings.bind(name, Boolean.class).orElse(true);
    }

    /** With spring.config.import the first request comes before the Environment has the local files. This resolves nothing. */
    public static final class BeforeImport implements ConfigDataLocationResolver<ConfigDataResource>, Ordered {
        @Override
        public boolean isResolvable(ConfigDataLocationResolverContext context, ConfigDataLocation location) {
            if (location.hasPrefix("nacos:")) {
                declare(context.getBinder());
            }
            return false;
        }

        @Override
        public List<ConfigDataResource> resolve(ConfigDataLocationResolverContext context, ConfigDataLocation location) {
            return Collections.emptyList();
        }

        @Override
        public int getOrder() {
            return HIGHEST_PRECEDENCE;
        }
    }
}
