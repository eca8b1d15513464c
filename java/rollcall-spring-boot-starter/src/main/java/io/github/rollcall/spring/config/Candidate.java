package io.github.rollcall.spring.config;

import io.github.rollcall.config.ConfigVersion;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;
import org.springframework.boot.context.properties.source.ConfigurationPropertySources;
import org.springframework.core.env.AbstractEnvironment;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.core.env.EnumerablePropertySource;
import org.springframework.core.env.Environment;
import org.springframework.core.env.PropertySource;

/** The application's environment as it would be with new versions of some configs. */
public final class Candidate {
    private final ConfigurableEnvironment before;
    private final ConfigurableEnvironment after;
    private final Set<String> changed = new TreeSet<>();

    /** Both maps have the same configs, and all their versions parse. */
    Candidate(ConfigurableEnvironment live, Map<LoadedConfig, ConfigVersion> from, Map<LoadedConfig, ConfigVersion> to) {
        before = copy(live, from);
        after = copy(live, to);
        to.forEach((config, version) -> {
            Map<String, Object> old = config.properties(from.get(config), live);
            Map<String, Object> next = config.properties(version, live);
            Map<String, Object> either = new HashMap<>(old);
            either.putAll(next);
            either.keySet().stream().filter(name -> !Objects.equals(old.get(name), next.get(name))).forEach(changed::add);
        });
        for (PropertySource<?> source : after.getPropertySources()) {
            if (source instanceof EnumerablePropertySource && !changed.isEmpty()) {
                addDependents((EnumerablePropertySource<?>) source);
            }
        }
    }

    private static ConfigurableEnvironment copy(ConfigurableEnvironment live, Map<LoadedConfig, ConfigVersion> versions) {
        ConfigurableEnvironment copy = new AbstractEnvironment() { };
        copy.setActiveProfiles(live.getActiveProfiles());
        copy.setDefaultProfiles(live.getDefaultProfiles());
        copy.setConversionService(live.getConversionService());
        for (PropertySource<?> source : live.getPropertySources()) {
            if (!ConfigurationPropertySources.isAttachedConfigurationPropertySource(source)) {
                copy.getPropertySources().addLast(source);
            }
        }
        versions.forEach((config, version) -> config.install(version, copy, live));
        ConfigurationPropertySources.attach(copy);
        return copy;
    }

    private void addDependents(EnumerablePropertySource<?> source) {
        for (String name : source.getPropertyNames()) {
            Object value = source.getProperty(name);
            if (value instanceof String && ((String) value).contains("${") && !((String) value).contains("${random.")
                    && !resolve(before, (String) value).equals(resolve(after, (String) value))) {
                changed.add(name);
            }
        }
    }

    /** Returns the text as it is if its placeholders cannot be resolved. */
    static String resolve(Environment environment, String text) {
        try {
            return environment.resolveRequiredPlaceholders(text);
        } catch (IllegalArgumentException e) {
            return text;
        }
    }

    /** The environment with the new versions in it. */
    public Environment getEnvironment() {
        return after;
    }

    /** The properties that are added, removed or changed, also through a placeholder. */
    public Set<String> getChangedKeys() {
        return Collections.unmodifiableSet(changed);
    }

    /** Makes a new object from the properties under a prefix. */
    public <T> T bind(String prefix, Class<T> type) {
        return Binder.get(after).bindOrCreate(prefix, type);
    }

    ConfigurableEnvironment before() {
        return before;
    }

    ConfigurableEnvironment after() {
        return after;
    }

    /** Whether a property at or under the prefix changes. */
    boolean touches(ConfigurationPropertyName prefix) {
        return changed.stream().map(Candidate::nameOf).anyMatch(name -> prefix.equals(name) || prefix.isAncestorOf(name));
    }

    static ConfigurationPropertyName nameOf(String key) {
        return ConfigurationPropertyName.adapt(key, '.');
    }
}
