package io.github.rollcall.config;

import com.alibaba.nacos.api.exception.NacosException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A value made from configs that is always whole and valid. It is replaced in one step, and a version that
 * does not parse leaves it as it is. Get one from {@link Configs}.
 *
 * @param <T> the type of the value, which its readers must not change
 */
public final class ConfigValue<T> implements Supplier<T> {
    /**
     * Makes a value, or throws to refuse. The server is told the message of an {@link InvalidConfigException},
     * and only the class of any other exception, since parsers quote what they refuse.
     *
     * @param <S> the content
     * @param <T> the value
     */
    @FunctionalInterface
    public interface Parser<S, T> {
        T parse(S content) throws Exception;
    }

    private static final Logger LOG = LoggerFactory.getLogger(ConfigValue.class);

    private final Parser<Map<String, String>, T> parser;
    private final ConfigReporter reporter;
    private final ConfigFollower follower;
    private Map<ConfigKey, ConfigVersion> running = Collections.emptyMap();
    private volatile List<ConfigState> states = Collections.emptyList();
    private volatile T value;

    ConfigValue(ConfigReader reader, ConfigReporter reporter, List<ConfigKey> keys, Parser<Map<String, String>, T> parser)
            throws NacosException {
        this.parser = parser;
        this.reporter = reporter;
        follower = new ConfigFollower(reader, this::follow);
        Map<ConfigKey, ConfigVersion> served = new LinkedHashMap<>();
        for (ConfigKey key : keys) {
            served.put(key, reader.readOrSnapshot(key));
        }
        follower.add(served);
        try {
            served.putAll(follower.collect());
        } catch (NacosException e) {
            LOG.warn("Starting with the SDK's snapshots of {}: {}", keys, e.getMessage());
        }
        try {
            take(served);
        } finally {
            reporter.flush(); // After a rejection the application is likely to exit.
        }
        follower.start();
    }

    /** Returns the value in force. Call it once for each unit of work: two calls may return different versions. */
    @Override
    public T get() {
        return value;
    }

    /** What became of the latest version of each of its configs. */
    public List<ConfigState> states() {
        return states;
    }

    void close() {
        follower.close();
    }

    private boolean follow(Map<ConfigKey, ConfigVersion> served) {
        try {
            take(served);
        } catch (InvalidConfigException e) {
            LOG.warn("Keeping the last good value: {}", e.getMessage());
        }
        return true;
    }

    private void take(Map<ConfigKey, ConfigVersion> served) {
        try {
            if (!served.equals(running)) {
                value = parse(served);
                running = served;
            }
            report(served, "");
        } catch (Throwable e) {
            String error = e instanceof InvalidConfigException ? String.valueOf(e.getMessage()) : e.getClass().getSimpleName();
            report(served, error);
            throw new InvalidConfigException(served.keySet() + " rejected: " + error, e);
        }
    }

    private T parse(Map<ConfigKey, ConfigVersion> served) throws Exception {
        Map<String, String> contents = new LinkedHashMap<>();
        for (Map.Entry<ConfigKey, ConfigVersion> config : served.entrySet()) {
            if (!config.getValue().exists()) {
                throw new InvalidConfigException(config.getKey().dataId() + " does not exist");
            }
            contents.put(config.getKey().dataId(), config.getValue().text());
        }
        return parser.parse(contents);
    }

    private void report(Map<ConfigKey, ConfigVersion> served, String error) {
        List<ConfigState> next = new ArrayList<>();
        served.forEach((key, version) -> {
            ConfigState state = version.equals(running.get(key))
                    ? ConfigState.applied(key, version) : ConfigState.rejected(key, version, running.get(key), error);
            next.add(states.stream().filter(state::says).findAny().orElse(state));
        });
        states = Collections.unmodifiableList(next);
        next.forEach(reporter::report);
    }
}
