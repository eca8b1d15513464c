package io.github.rollcall.spring.config;

import com.alibaba.nacos.api.config.listener.AbstractSharedListener;
import com.alibaba.nacos.api.config.listener.Listener;
import io.github.rollcall.config.ConfigVersion;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.cloud.context.refresh.ContextRefresher;
import org.springframework.cloud.endpoint.event.RefreshEventListener;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.core.env.MutablePropertySources;
import org.springframework.core.env.PropertySource;
import org.springframework.util.ReflectionUtils;

/** Brings versions that passed their trial into force with one refresh, and takes them back if that fails. */
final class Refresher {
    private static final Logger LOG = LoggerFactory.getLogger(Refresher.class);

    private final ConfigurableApplicationContext context;
    private final BooleanSupplier running;
    /** What this thread is bringing into force, if anything. */
    private final ThreadLocal<Map<LoadedConfig, ConfigVersion>> underWay = new ThreadLocal<>();

    Refresher(ConfigurableApplicationContext context, BooleanSupplier running) {
        this.context = context;
        this.running = running;
    }

    /** Whether Alibaba's listeners would lead to a refresh. */
    boolean available() {
        return context.getBeanProvider(RefreshEventListener.class).getIfUnique() != null && spring() != null;
    }

    boolean onThisThread() {
        return underWay.get() != null;
    }

    private ContextRefresher spring() {
        return context.getBeanProvider(ContextRefresher.class).getIfUnique();
    }

    /** Returns what went wrong, in which case the old versions are back unless they fail in the same way. */
    List<Fault> apply(Trial trial) {
        ContextRefresher spring = spring();
        synchronized (spring == null ? this : spring) { // Spring's own lock keeps /actuator/refresh out.
            MutablePropertySources sources = context.getEnvironment().getPropertySources();
            List<PropertySource<?>> oldSources = sources.stream().collect(Collectors.toList());
            BoundFields fields = new BoundFields(trial);
            try {
                fields.resetRemoved();
                deliver(trial.to, Runnable::run);
                trial.recreated().forEach(context::getBean); // Else the next request would be the one to find out.
                return Collections.emptyList();
            } catch (Throwable e) { // The application's code may throw anything, also a checked exception.
                fields.undo();
                sources.stream().filter(source -> !oldSources.contains(source)).forEach(added -> sources.remove(added.getName()));
                oldSources.stream().filter(old -> sources.contains(old.getName()))
                        .forEach(old -> sources.replace(old.getName(), old));
                List<Fault> faults = trial.reader.read(e, "the refresh");
                if (deliverAnyway(trial.from).stream().anyMatch(old -> origin(old).equals(origin(e)))) {
                    // Such an application would otherwise never get a change again.
                    fields.resetRemoved();
                    deliverAnyway(trial.to);
                    faults.add(new Fault("", "the old version fails alike, so the new one stays as far as the refresh got"));
                }
                return faults;
            }
        }
    }

    /** What was thrown, and where. */
    private static String origin(Throwable failure) {
        Throwable cause = NestedExceptionUtils.getMostSpecificCause(failure);
        return cause.getClass() + " " + Arrays.stream(cause.getStackTrace()).findFirst();
    }

    /** Lets no step that fails keep the others from theirs, and returns the failures. */
    private List<Throwable> deliverAnyway(Map<LoadedConfig, ConfigVersion> versions) {
        List<Throwable> failures = new ArrayList<>();
        deliver(versions, step -> {
            try {
                step.run();
            } catch (Throwable e) {
                LOG.error("The refresh fails whatever the version", e);
                failures.add(e);
            }
        });
        return failures;
    }

    private void deliver(Map<LoadedConfig, ConfigVersion> versions, Executor steps) {
        versions.forEach(LoadedConfig::use);
        underWay.set(versions);
        try {
            if (versions.keySet().stream().anyMatch(this::needsRefresh)) {
                withoutRefresh(() -> notify(versions, true, steps));
                steps.execute(() -> LOG.info("Refresh keys changed: {}", spring().refresh()));
            }
            notify(versions, false, steps);
        } finally {
            underWay.remove();
        }
    }

    /** Alibaba adds its listeners only when the application is ready, but an annotation may follow the config before. */
    private boolean needsRefresh(LoadedConfig config) {
        return config.listeners.stream().anyMatch(ConfigInterceptor::refreshes)
                || !running.getAsBoolean() && config.hasProperties() && available();
    }

    private static void notify(Map<LoadedConfig, ConfigVersion> versions, boolean refreshing, Executor steps) {
        versions.forEach((config, version) -> {
            for (Listener listener : config.listeners) {
                if (ConfigInterceptor.refreshes(listener) == refreshing) {
                    if (listener instanceof AbstractSharedListener) {
                        ((AbstractSharedListener) listener).fillContext(config.key.dataId(), config.key.group());
                    }
                    steps.execute(() -> listener.receiveConfigInfo(version.exists() ? version.text() : null));
                }
            }
        });
    }

    /**
     * Alibaba's listeners keep a history and publish events, so each must hear of its config. But each would also
     * refresh everything while requests are held, so Spring's listener is told meanwhile that it is too early.
     */
    private void withoutRefresh(Runnable work) {
        Field field = ReflectionUtils.findField(RefreshEventListener.class, "ready", AtomicBoolean.class);
        AtomicBoolean ready = new AtomicBoolean();
        if (field != null) {
            ReflectionUtils.makeAccessible(field);
            ready = (AtomicBoolean) ReflectionUtils.getField(field, context.getBean(RefreshEventListener.class));
        }
        boolean was = ready.getAndSet(false);
        try {
            work.run();
        } finally {
            ready.compareAndSet(false, was);
        }
    }

    /** Spring's refresh adds and replaces property sources, but leaves those of documents that are gone. */
    void dropStaleSources() {
        MutablePropertySources sources = context.getEnvironment().getPropertySources();
        underWay.get().forEach((config, version) -> {
            if (config.replacesProperties(version)) {
                Set<String> current = config.documents(version, context.getEnvironment()).keySet();
                sources.stream().filter(config::owns).map(PropertySource::getName).filter(name -> !current.contains(name))
                        .forEach(sources::remove);
            }
        });
    }
}
