package io.github.rollcall.spring.config;

import io.github.rollcall.config.ConfigVersion;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.AutoConfigurationPackages;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.env.ConfigurableEnvironment;

/** Tries new versions of some configs on the beans that they touch, and changes nothing. */
final class Trial {
    private static final Logger LOG = LoggerFactory.getLogger(Trial.class);
    private static final int CHECK_SECONDS = 30;

    final Map<LoadedConfig, ConfigVersion> from;
    final Map<LoadedConfig, ConfigVersion> to;
    final Candidate candidate;
    final FaultReader reader;

    private final ConfigurableApplicationContext context;
    private final ConfigurableListableBeanFactory factory;
    private final boolean running;
    private final List<BeanInfo> beans;
    private final Set<BeanInfo> touched = new LinkedHashSet<>();
    private final Map<BeanInfo, Object> copies = new HashMap<>();

    /** A trial of a running application, from the versions in force. */
    Trial(ConfigurableApplicationContext context, List<LoadedConfig> all, Map<LoadedConfig, ConfigVersion> to) {
        this(context, all, inForce(to.keySet()), to, true);
    }

    Trial(ConfigurableApplicationContext context, List<LoadedConfig> all, Map<LoadedConfig, ConfigVersion> from,
            Map<LoadedConfig, ConfigVersion> to, boolean running) {
        this.context = context;
        this.from = from;
        this.to = to;
        this.running = running;
        factory = context.getBeanFactory();
        beans = BeanInfo.all(factory);
        ConfigurableEnvironment live = context.getEnvironment();
        candidate = new Candidate(live, from, to);
        reader = new FaultReader(AutoConfigurationPackages.has(factory)
                ? AutoConfigurationPackages.get(factory) : Collections.emptyList());
        for (LoadedConfig config : all) {
            for (ConfigVersion version : Arrays.asList(config.inForce(), to.getOrDefault(config, config.inForce()))) {
                config.properties(version, live)
                        .forEach((name, value) -> reader.hide(name, Candidate.resolve(candidate.after(), String.valueOf(value))));
                if (!config.hasProperties()) {
                    reader.hideContent(version.text());
                }
            }
        }
    }

    static Map<LoadedConfig, ConfigVersion> inForce(Iterable<LoadedConfig> configs) {
        Map<LoadedConfig, ConfigVersion> versions = new LinkedHashMap<>();
        configs.forEach(config -> versions.put(config, config.inForce()));
        return versions;
    }

    /** Returns what speaks against the new versions. Each stage runs only if those before it found nothing. */
    List<Fault> run() {
        List<Fault> faults = syntax();
        if (faults.isEmpty()) {
            faults = binding();
        }
        return faults.isEmpty() ? checks() : faults;
    }

    private List<Fault> syntax() {
        return to.entrySet().stream().map(e -> e.getKey().syntaxFault(e.getValue())).filter(Objects::nonNull)
                .collect(Collectors.toList());
    }

    /**
     * A fault that the old versions have as well does not count. It comes of the trial, which cannot know
     * everything: what a @Bean method sets, say, or a placeholder configurer of the application's own.
     */
    List<Fault> binding() {
        Set<Fault> faults = new LinkedHashSet<>();
        for (BeanInfo bean : beans) {
            List<Fault> found = attempt(bean, candidate.after(), to, false);
            if (!found.isEmpty()) {
                found.removeAll(attempt(bean, candidate.before(), from, false));
                faults.addAll(found);
            }
        }
        faults.removeIf(fault -> !fault.property.isEmpty() // Only the refresh decrypts a new property.
                && LoadedConfig.encrypted(Candidate.resolve(candidate.after(), "${" + fault.property + "}")));
        return new ArrayList<>(faults);
    }

    /** Returns all faults of some beans that are known to have failed. */
    List<Fault> explain(Set<String> failed) {
        return beans.stream().filter(bean -> failed.contains(bean.name))
                .flatMap(bean -> attempt(bean, candidate.after(), to, true).stream()).distinct().collect(Collectors.toList());
    }

    private List<Fault> attempt(BeanInfo bean, ConfigurableEnvironment environment, Map<LoadedConfig, ConfigVersion> versions,
            boolean whole) {
        List<Fault> faults = new ArrayList<>();
        try {
            ConfigurationProperties properties = TrialBinder.annotation(bean);
            if (properties != null && (whole || candidate.touches(Candidate.nameOf(properties.prefix())))) {
                touched.add(bean);
                faults.addAll(bind(bean, environment));
            }
            for (ValuePoint point : ValuePoint.of(bean)) {
                String property = whole ? point.property() : point.touchedBy(candidate);
                if (property != null) {
                    touched.add(bean);
                    faults.add(point.attempt(property, environment, factory, running));
                }
            }
            for (NacosConfigPoint point : NacosConfigPoint.of(bean)) {
                for (Map.Entry<LoadedConfig, ConfigVersion> config : versions.entrySet()) {
                    faults.add(config.getKey().key.equals(point.config) ? point.attempt(config.getValue()) : null);
                }
            }
        } catch (ReflectiveOperationException | RuntimeException | LinkageError e) {
            LOG.debug("Cannot try the bean {}", bean.name, e); // Such as one whose methods name a class that is absent.
        }
        faults.removeIf(Objects::isNull);
        return faults;
    }

    private List<Fault> bind(BeanInfo bean, ConfigurableEnvironment environment) throws ReflectiveOperationException {
        TrialBinder binder = new TrialBinder(context, environment, running);
        try {
            Object copy = binder.bind(bean);
            if (environment == candidate.after()) {
                copies.put(bean, copy);
            }
            return Collections.emptyList();
        } catch (RuntimeException e) {
            return reader.read(e, bean.publicName());
        }
    }

    List<Fault> checks() {
        List<Fault> faults = new ArrayList<>();
        factory.getBeansOfType(ConfigCheck.class, false, false).forEach((name, check) -> {
            FutureTask<Void> task = new FutureTask<>(() -> {
                check.check(candidate);
                return null;
            });
            if (running) {
                Thread thread = new Thread(task, "rollcall-config-check");
                thread.setDaemon(true);
                thread.start();
            } else {
                task.run(); // Another thread could not get at the beans while this one creates them.
            }
            try {
                task.get(CHECK_SECONDS, TimeUnit.SECONDS);
            } catch (ExecutionException e) {
                faults.addAll(reader.read(e.getCause(), name));
            } catch (TimeoutException e) {
                task.cancel(true);
                faults.add(new Fault("", name + ": no answer in " + CHECK_SECONDS + " s"));
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
                faults.add(new Fault("", name + ": interrupted"));
            }
        });
        return faults;
    }

    Set<BeanInfo> touched() {
        return touched;
    }

    /** Returns one of the application's own beans as a start with the new versions would bind it, or null. */
    Object afresh(BeanInfo bean) {
        return bean.factory == null && reader.isOwn(bean.type.getName()) ? copies.get(bean) : null;
    }

    /** Names the beans in the refresh scope that are touched, or are made from one that is. */
    List<String> recreated() {
        Set<String> names = touched.stream().map(BeanInfo::publicName).collect(Collectors.toCollection(HashSet::new));
        return beans.stream().filter(BeanInfo::recreated)
                .filter(bean -> touched.contains(bean)
                        || !Collections.disjoint(names, Arrays.asList(factory.getDependenciesForBean(bean.name))))
                .map(bean -> bean.name).collect(Collectors.toList());
    }

    static String describe(List<Fault> faults) {
        return faults.stream().map(Fault::toString).collect(Collectors.joining("; "));
    }
}
