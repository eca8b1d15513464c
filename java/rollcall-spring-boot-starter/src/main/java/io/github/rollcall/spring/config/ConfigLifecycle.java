package io.github.rollcall.spring.config;

import com.alibaba.cloud.nacos.NacosConfigManager;
import com.alibaba.nacos.api.exception.NacosException;
import io.github.rollcall.config.ConfigState;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.beans.factory.config.InstantiationAwareBeanPostProcessor;
import org.springframework.boot.context.event.ApplicationReadyEvent;
import org.springframework.boot.context.event.ApplicationStartedEvent;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.context.ApplicationEvent;
import org.springframework.context.ApplicationListener;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.event.ContextClosedEvent;

/** Ties the handling of configs to the life of the application's context. */
final class ConfigLifecycle implements InstantiationAwareBeanPostProcessor, ConfigStates {
    private static final Logger LOG = LoggerFactory.getLogger(ConfigLifecycle.class);

    final RequestGate gate;

    private final ConfigurableApplicationContext context;
    private final ConfigSettings settings;
    private final AtomicBoolean begun = new AtomicBoolean();
    /** Both are null if the application has no config from Nacos. */
    private volatile ConfigInterceptor interceptor;
    private volatile ConfigSwitcher switcher;

    ConfigLifecycle(ConfigurableApplicationContext context) {
        this.context = context;
        settings = new ConfigSettings(Binder.get(context.getEnvironment()));
        gate = new RequestGate(settings.hold(), RequestGate.LONGEST_WAIT, settings.managementPath());
        attach(ConfigInterceptor.current());
    }

    private void attach(ConfigInterceptor found) {
        ConfigSwitcher candidate = found == null ? null : new ConfigSwitcher(context, found, gate);
        if (found != null && found.attach(candidate, settings)) {
            interceptor = found;
            switcher = candidate;
        }
    }

    /** The first call comes when all post-processors are in place, and none of the application's beans is. */
    @Override
    public Object postProcessBeforeInstantiation(Class<?> type, String name) {
        if (begun.compareAndSet(false, true)) {
            try {
                if (interceptor == null && !ConfigStartup.annotated(context).isEmpty()) {
                    context.getBeanProvider(NacosConfigManager.class)
                            .ifUnique(manager -> attach(ConfigInterceptor.install(manager.getNacosConfigProperties(), settings)));
                }
                if (interceptor != null) {
                    new ConfigStartup(context, interceptor).beforeBeans();
                }
            } catch (NacosException | RuntimeException | LinkageError e) {
                LOG.warn("Cannot try the configs before the start: {}", e.getClass().getName());
                LOG.debug("The cause", e);
            }
        }
        return null;
    }

    @Override
    public List<ConfigState> get() {
        return interceptor == null
                ? Collections.emptyList() : interceptor.configs().stream().map(LoadedConfig::state).collect(Collectors.toList());
    }

    void environmentChanged() {
        if (switcher != null && switcher.refresher.onThisThread()) {
            switcher.refresher.dropStaleSources();
        }
    }

    /** A bean of its own, so that it hears that the application is ready after Alibaba has added its listeners. */
    final class Events implements ApplicationListener<ApplicationEvent> {
        @Override
        public void onApplicationEvent(ApplicationEvent event) {
            if (switcher == null) {
                return;
            }
            if (event instanceof ApplicationStartedEvent
                    && ((ApplicationStartedEvent) event).getApplicationContext() == context) {
                switcher.started();
            } else if (event instanceof ApplicationReadyEvent
                    && ((ApplicationReadyEvent) event).getApplicationContext() == context) {
                try {
                    new ConfigStartup(context, interceptor).check();
                } catch (RuntimeException | LinkageError e) {
                    LOG.warn("Cannot run the application's checks", e);
                }
                switcher.ready();
            } else if (event instanceof ContextClosedEvent && event.getSource() == context) {
                switcher.close();
                interceptor.uninstall();
            }
        }
    }
}
