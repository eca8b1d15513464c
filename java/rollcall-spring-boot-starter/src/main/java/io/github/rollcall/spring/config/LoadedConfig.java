package io.github.rollcall.spring.config;

import com.alibaba.cloud.nacos.client.NacosPropertySource;
import com.alibaba.cloud.nacos.parser.NacosDataParserHandler;
import com.alibaba.nacos.api.config.listener.Listener;
import io.github.rollcall.config.ConfigKey;
import io.github.rollcall.config.ConfigState;
import io.github.rollcall.config.ConfigVersion;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Date;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.springframework.boot.cloud.CloudPlatform;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.source.ConfigurationPropertySources;
import org.springframework.boot.env.OriginTrackedMapPropertySource;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.core.env.EnumerablePropertySource;
import org.springframework.core.env.MutablePropertySources;
import org.springframework.core.env.Profiles;
import org.springframework.core.env.PropertySource;

/** A config that Spring Cloud Alibaba has read, and the property sources that it makes of a version. */
final class LoadedConfig {
    /** How it came into the environment. One that only annotations read has neither. */
    enum Origin { IMPORT, BOOTSTRAP }

    private static final Pattern POSITION = Pattern.compile("line:? (\\d+), column:? (\\d+)");

    final ConfigKey key;
    /** Alibaba's listeners, which hear only of versions that passed. */
    final List<Listener> listeners = new CopyOnWriteArrayList<>();

    private final boolean absentAtStart;
    private volatile Origin origin;
    private volatile String extension;
    private volatile ConfigVersion inForce;
    private volatile ConfigState state;

    LoadedConfig(ConfigKey key, ConfigVersion version) {
        this.key = key;
        absentAtStart = !version.exists();
        use(version);
        accept();
    }

    void loadedBy(Origin by, String fileExtension) {
        extension = fileExtension;
        origin = by;
    }

    boolean hasProperties() {
        return origin != null;
    }

    /**
     * Whether what the version lacks is to go. Spring keeps the values of a deleted config, which may well be a
     * mistake. We leave it at that, unless the application is known to run without the config.
     */
    boolean replacesProperties(ConfigVersion version) {
        return version.exists() || absentAtStart;
    }

    /** What Alibaba gets when it reads the config. */
    ConfigVersion inForce() {
        return inForce;
    }

    void use(ConfigVersion version) {
        inForce = version;
    }

    ConfigState state() {
        return state;
    }

    /** Notes that the version in force is the served one, and good. */
    void accept() {
        note(ConfigState.applied(key, inForce));
    }

    void reject(ConfigVersion served, String error) {
        note(ConfigState.rejected(key, served, inForce, error));
    }

    private void note(ConfigState next) {
        state = next.says(state) ? state : next;
    }

    /** Returns null if the version parses. Parsers quote the content, so only the position is taken from them. */
    Fault syntaxFault(ConfigVersion version) {
        try {
            parse(version);
            return null;
        } catch (RuntimeException e) {
            Matcher at = POSITION.matcher(String.valueOf(NestedExceptionUtils.getMostSpecificCause(e).getMessage()));
            String position = "";
            while (at.find()) { // SnakeYAML names where the block began, and then the problem.
                position = " at line " + at.group(1) + ", column " + at.group(2);
            }
            return new Fault("", key.dataId() + " is not valid " + extension + position);
        }
    }

    private List<PropertySource<?>> parse(ConfigVersion version) {
        if (origin == null) {
            return Collections.emptyList();
        }
        try {
            String name = origin == Origin.IMPORT ? sourceName() : key.dataId();
            return NacosDataParserHandler.getInstance().parseNacosData(name, version.text(), extension);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private String sourceName() {
        return origin == Origin.IMPORT
                ? key.group() + "@" + key.dataId() : "bootstrapProperties-" + key.dataId() + "," + key.group();
    }

    boolean owns(PropertySource<?> source) {
        return origin != null
                && (source.getName().equals(sourceName()) || source.getName().startsWith(sourceName() + " (document #"));
    }

    /** The documents that apply, by the name of their source, the one of the lowest precedence first. */
    Map<String, Map<String, Object>> documents(ConfigVersion version, ConfigurableEnvironment live) {
        Map<String, Map<String, Object>> documents = new LinkedHashMap<>();
        if (syntaxFault(version) != null) { // Where the application starts with such a version, it goes without.
            return documents;
        }
        List<PropertySource<?>> parsed = parse(version);
        if (origin == Origin.BOOTSTRAP) {
            documents.put(sourceName(), valuesOf(new NacosPropertySource(parsed, key.group(), key.dataId(), new Date(), true)));
            return documents;
        }
        parsed.stream().filter(source -> active(source, live)).forEach(s -> documents.put(s.getName(), valuesOf(s)));
        return documents;
    }

    Map<String, Object> properties(ConfigVersion version, ConfigurableEnvironment live) {
        Map<String, Object> all = new LinkedHashMap<>();
        documents(version, live).values().forEach(all::putAll);
        return all;
    }

    private static Map<String, Object> valuesOf(PropertySource<?> source) {
        Map<String, Object> values = new LinkedHashMap<>();
        if (source instanceof EnumerablePropertySource) {
            for (String name : ((EnumerablePropertySource<?>) source).getPropertyNames()) {
                values.put(name, source.getProperty(name));
            }
        }
        return values;
    }

    private static boolean active(PropertySource<?> document, ConfigurableEnvironment live) {
        Binder binder = new Binder(ConfigurationPropertySources.from(Collections.singleton(document)));
        String[] profiles = binder.bind("spring.config.activate.on-profile", String[].class).orElse(new String[0]);
        String platform = binder.bind("spring.config.activate.on-cloud-platform", String.class).orElse("");
        CloudPlatform actual = CloudPlatform.getActive(live);
        return (profiles.length == 0 || live.acceptsProfiles(Profiles.of(profiles)))
                && (platform.isEmpty() || platform.replace('-', '_').equalsIgnoreCase(actual == null ? "none" : actual.name()));
    }

    /** Puts a version in the place of the one that target has, which may be the live environment itself. */
    void install(ConfigVersion version, ConfigurableEnvironment target, ConfigurableEnvironment live) {
        List<PropertySource<?>> next = new ArrayList<>();
        documents(version, live).forEach((name, values) -> {
            values.replaceAll((property, value) -> encrypted(value) ? decrypted(property, value, live) : value);
            next.add(0, new OriginTrackedMapPropertySource(name, values, true));
        });
        MutablePropertySources sources = target.getPropertySources();
        String successor = successor(sources);
        sources.stream().filter(this::owns).forEach(source -> sources.remove(source.getName()));
        for (PropertySource<?> source : next) {
            if (successor == null) {
                sources.addLast(source);
            } else {
                sources.addBefore(successor, source);
            }
        }
    }

    /** Names the source that follows this config's. One that has none yet goes ahead of the application's files. */
    private String successor(MutablePropertySources sources) {
        boolean found = sources.stream().anyMatch(this::owns);
        boolean passed = false;
        for (PropertySource<?> source : sources) {
            if (owns(source)) {
                passed = true;
            } else if (found ? passed : source.getName().contains("@") || source.getName().startsWith("Config resource")) {
                return source.getName();
            }
        }
        return null;
    }

    /** Jasypt and Spring Cloud decrypt such values only in the live environment. */
    static boolean encrypted(Object value) {
        return value instanceof String && (((String) value).trim().startsWith("ENC(") || ((String) value).startsWith("{cipher}"));
    }

    private static Object decrypted(String property, Object value, ConfigurableEnvironment live) {
        String now = Candidate.resolve(live, "${" + property + "}");
        return now.startsWith("${") ? value : now;
    }
}
