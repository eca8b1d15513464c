package io.github.rollcall.spring.config;

import com.alibaba.nacos.api.exception.NacosException;
import io.github.rollcall.config.ConfigKey;
import io.github.rollcall.config.ConfigVersion;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.StreamSupport;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.beans.factory.BeanCreationException;
import org.springframework.boot.autoconfigure.condition.ConditionEvaluationReport;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;
import org.springframework.cloud.context.environment.EnvironmentChangeEvent;
import org.springframework.cloud.logging.LoggingRebinder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.env.ConfigurableEnvironment;

/** Deals with an application that starts while a served version is bad. */
final class ConfigStartup {
    private static final Logger LOG = LoggerFactory.getLogger(ConfigStartup.class);

    private final ConfigurableApplicationContext context;
    private final ConfigInterceptor interceptor;

    /** The context is null if the start failed before there was one. */
    ConfigStartup(ConfigurableApplicationContext context, ConfigInterceptor interceptor) {
        this.context = context;
        this.interceptor = interceptor;
    }

    static Set<ConfigKey> annotated(ConfigurableApplicationContext context) {
        Set<ConfigKey> keys = new HashSet<>();
        for (BeanInfo bean : BeanInfo.all(context.getBeanFactory())) {
            try {
                if (!bean.type.getName().startsWith("org.springframework.")) {
                    NacosConfigPoint.of(bean).forEach(point -> keys.add(point.config));
                }
            } catch (RuntimeException | LinkageError e) {
                LOG.debug("Cannot look into the bean {}", bean.name, e);
            }
        }
        return keys;
    }

    /** Before the application's beans exist, goes back to the last good versions if the served ones are worse. */
    void beforeBeans() throws NacosException {
        for (ConfigKey key : annotated(context)) {
            if (interceptor.lastGood.get(key) != null) {
                interceptor.load(key);
            }
        }
        Map<LoadedConfig, ConfigVersion> good = new LinkedHashMap<>();
        List<Fault> faults = new ArrayList<>();
        for (LoadedConfig config : interceptor.configs()) {
            ConfigVersion last = interceptor.lastGood.get(config.key);
            if (last != null && !last.text().equals(config.inForce().text()) && !config.inForce().failover()) {
                good.put(config, last);
            }
            if (!config.state().error().isEmpty()) {
                boolean replaced = !config.state().servedMd5().equals(config.state().runningMd5());
                LOG.error("{}{}", config.state(), replaced ? ". Starting with its last good version" : "");
                faults.addAll(replaced ? Collections.singleton(new Fault("", config.state().error())) : Collections.emptySet());
            }
        }
        if (!good.isEmpty()) {
            Trial trial = new Trial(context, interceptor.configs(), good, Trial.inForce(good.keySet()), false);
            fallBack(trial, faults.isEmpty() ? trial.run() : faults);
        }
    }

    private void fallBack(Trial trial, List<Fault> faults) {
        if (faults.isEmpty()) {
            return;
        }
        String names = ConfigSwitcher.names(trial.to);
        String error = Trial.describe(faults);
        String obstacle = obstacle(new Trial(context, interceptor.configs(), trial.to, trial.from, false));
        if (obstacle != null) {
            LOG.error("The served version of {} is bad: {}. The last good one cannot take its place: {}", names, error, obstacle);
            return;
        }
        ConfigurableEnvironment environment = context.getEnvironment();
        trial.from.forEach((config, version) -> {
            config.install(version, environment, environment);
            config.use(version);
            config.reject(trial.to.get(config), error);
        });
        LoggingRebinder levels = new LoggingRebinder();
        levels.setEnvironment(environment);
        levels.onApplicationEvent(new EnvironmentChangeEvent(context, trial.candidate.getChangedKeys()));
        LOG.error("The served version of {} is bad: {}. Starting with the last good one", names, error);
    }

    /** Says why the way back would fail or end in a mix of two versions, or returns null. */
    private String obstacle(Trial back) {
        List<Fault> faults = back.binding();
        if (!faults.isEmpty()) {
            return Trial.describe(faults);
        }
        String condition = decidedCondition(back.candidate.getChangedKeys());
        return back.touched().stream().filter(bean -> bean.singleton != null).map(bean -> bean.name + " is already made")
                .findAny().orElse(condition == null ? null : condition + " has already decided which beans there are");
    }

    /** Returns a key that a @ConditionalOnProperty has read, or null. */
    private String decidedCondition(Set<String> keys) {
        String outcomes = ConditionEvaluationReport.get(context.getBeanFactory()).getConditionAndOutcomesBySource().values()
                .stream().flatMap(source -> StreamSupport.stream(source.spliterator(), false))
                .map(outcome -> String.valueOf(outcome.getOutcome().getMessage())).collect(Collectors.joining("\n"));
        return keys.stream().filter(key -> {
            String name = Candidate.nameOf(key).toString();
            return outcomes.contains("(" + name + ")") || outcomes.contains("(" + name + "=");
        }).findAny().orElse(null);
    }

    /** Once the beans exist, has the application's own checks look at what it started with. */
    void check() {
        List<LoadedConfig> configs = interceptor.configs();
        if (context.getBeanNamesForType(ConfigCheck.class, false, false).length > 0) {
            Trial trial = new Trial(context, configs, absent(configs), Trial.inForce(configs), true);
            List<Fault> faults = trial.checks();
            if (!faults.isEmpty()) {
                LOG.error("The application runs with configs that its own check refuses: {}", Trial.describe(faults));
                configs.stream().filter(config -> config.inForce().exists() && config.state().error().isEmpty())
                        .forEach(config -> config.reject(config.inForce(), Trial.describe(faults)));
            }
        }
    }

    /** Tells the server which configs the start failed on, if any. */
    void failed(Throwable failure) {
        List<LoadedConfig> configs = interceptor.configs();
        Set<String> beans = new HashSet<>();
        for (Throwable t = failure; t != null; t = t.getCause()) {
            beans.add(t instanceof BeanCreationException ? ((BeanCreationException) t).getBeanName() : null);
        }
        if (context != null && beans.size() > 1) {
            List<Fault> faults = new Trial(context, configs, absent(configs), Trial.inForce(configs), false).explain(beans);
            for (LoadedConfig config : configs) {
                List<Fault> own = faults.stream().filter(fault -> concerns(fault, config)).collect(Collectors.toList());
                if (!own.isEmpty() && config.state().error().isEmpty()) {
                    config.reject(config.inForce(), Trial.describe(own));
                    LOG.error("{}", config.state());
                }
            }
        }
        configs.stream().filter(config -> !config.state().error().isEmpty()).forEach(interceptor::report);
        interceptor.reporter.flush();
    }

    /** A property that is set nowhere is held against the configs that have its siblings. */
    private boolean concerns(Fault fault, LoadedConfig config) {
        if (!config.hasProperties()) {
            return config.inForce().exists()
                    && (fault.property.equals(config.key.dataId()) || config.inForce().text().contains(fault.property));
        }
        ConfigurationPropertyName name = Candidate.nameOf(fault.property);
        ConfigurationPropertyName scope = context.getEnvironment().containsProperty(fault.property) ? name : name.getParent();
        return config.properties(config.inForce(), context.getEnvironment()).keySet().stream().map(Candidate::nameOf)
                .anyMatch(key -> key.equals(name) || !scope.isEmpty() && scope.isAncestorOf(key));
    }

    private static Map<LoadedConfig, ConfigVersion> absent(List<LoadedConfig> configs) {
        Map<LoadedConfig, ConfigVersion> versions = new LinkedHashMap<>();
        configs.forEach(config -> versions.put(config, ConfigVersion.of(null)));
        return versions;
    }
}
