package io.github.rollcall.config;

import com.alibaba.nacos.api.config.ConfigFactory;
import com.alibaba.nacos.api.exception.NacosException;
import io.github.rollcall.RollcallApi;
import io.github.rollcall.config.ConfigValue.Parser;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;

/** Follows configs for an application without Spring, and reports whether it took each version. */
public final class Configs implements AutoCloseable {
    private static final long TIMEOUT_MILLIS = 3000;

    private final ConfigReader reader;
    private final ConfigReporter reporter;
    private final Map<ConfigKey, ConfigValue<?>> values = new HashMap<>();

    /** Takes the properties that the SDK's NacosFactory takes. */
    public Configs(Properties nacos) throws NacosException {
        reader = new ConfigReader(ConfigFactory.createConfigService(nacos), TIMEOUT_MILLIS);
        reporter = new ConfigReporter(new RollcallApi(nacos), reader.namespace());
    }

    /**
     * Follows one config.
     *
     * @throws InvalidConfigException if there is no good version to begin with
     */
    public <T> ConfigValue<T> value(String dataId, String group, Parser<String, T> parser) throws NacosException {
        return release(Collections.singleton(dataId), group, contents -> parser.parse(contents.get(dataId)));
    }

    /**
     * Follows several configs as one value, which never mixes two releases. The parser gets the contents by dataId.
     *
     * @throws InvalidConfigException if there is no good version to begin with
     */
    public synchronized <T> ConfigValue<T> release(Collection<String> dataIds, String group,
            Parser<Map<String, String>, T> parser) throws NacosException {
        List<ConfigKey> keys = new ArrayList<>();
        for (String dataId : dataIds) {
            ConfigKey key = new ConfigKey(dataId, group);
            if (values.containsKey(key)) {
                throw new IllegalArgumentException(key + " is in another value already, and can have only one verdict");
            }
            keys.add(key);
        }
        if (keys.isEmpty()) {
            throw new IllegalArgumentException("no dataId is given");
        }
        ConfigValue<T> value = new ConfigValue<>(reader, reporter, keys, parser);
        keys.forEach(key -> values.put(key, value));
        return value;
    }

    /** Stops following. The values stay as they are. */
    @Override
    public synchronized void close() throws NacosException {
        values.values().forEach(ConfigValue::close);
        reporter.close();
        reader.service().shutDown();
    }
}
