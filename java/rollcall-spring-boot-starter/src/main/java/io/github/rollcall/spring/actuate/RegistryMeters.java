package io.github.rollcall.spring.actuate;

import io.github.rollcall.config.ConfigState;
import io.github.rollcall.spring.discovery.Subscriptions;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.function.Supplier;
import org.springframework.scheduling.concurrent.CustomizableThreadFactory;

/** Gauges for each connection, list and config. They read the present value; a timer only adds those that are new. */
final class RegistryMeters implements MeterBinder, AutoCloseable {
    private static final long LOOK_EVERY_SECONDS = 5;

    private final RegistryState state;
    private final ScheduledExecutorService timer;

    RegistryMeters(RegistryState state) {
        this.state = state;
        CustomizableThreadFactory threads = new CustomizableThreadFactory("rollcall-meters-");
        threads.setDaemon(true);
        timer = Executors.newSingleThreadScheduledExecutor(threads);
    }

    @Override
    public void bindTo(MeterRegistry registry) {
        timer.scheduleWithFixedDelay(() -> addGauges(registry), 0, LOOK_EVERY_SECONDS, TimeUnit.SECONDS);
    }

    /** Micrometer keeps the first gauge of each name and tags. */
    private void addGauges(MeterRegistry registry) {
        for (String client : state.connections().keySet()) {
            gauge("rollcall.connected", state::connections, client, up -> up ? 1 : 0).tag("client", client).register(registry);
        }
        for (String service : state.lists().keySet()) {
            gauge("rollcall.list.instances", state::lists, service, Subscriptions.Listed::instances)
                    .tag("service", service).register(registry);
            gauge("rollcall.list.age", state::lists, service, list -> list.age().toMillis() / 1000.0)
                    .baseUnit("seconds").tag("service", service).register(registry);
        }
        for (String config : state.configs().keySet()) {
            for (ConfigState.Outcome outcome : ConfigState.Outcome.values()) {
                gauge("rollcall.config.state", state::configs, config, now -> now.outcome() == outcome ? 1 : 0)
                        .tags("config", config, "state", outcome.name().toLowerCase(Locale.ROOT)).register(registry);
            }
        }
    }

    /** The gauge has no value once its key is gone. */
    private static <T> Gauge.Builder<?> gauge(String name, Supplier<Map<String, T>> all, String key, Function<T, Number> value) {
        return Gauge.builder(name, () -> {
            T item = all.get().get(key);
            return item == null ? null : value.apply(item);
        });
    }

    @Override
    public void close() {
        timer.shutdownNow();
    }
}
