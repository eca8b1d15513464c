package io.github.rollcall.spring.config;

import com.alibaba.cloud.nacos.NacosConfigManager;
import com.alibaba.cloud.nacos.NacosConfigProperties;
import com.alibaba.cloud.nacos.parser.NacosDataParserHandler;
import com.alibaba.nacos.api.config.ConfigService;
import com.alibaba.nacos.api.config.listener.Listener;
import com.alibaba.nacos.api.exception.NacosException;
import io.github.rollcall.RollcallApi;
import io.github.rollcall.config.ConfigKey;
import io.github.rollcall.config.ConfigReader;
import io.github.rollcall.config.ConfigReporter;
import io.github.rollcall.config.ConfigVersion;
import io.github.rollcall.spring.config.LoadedConfig.Origin;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.util.ReflectionUtils;

/**
 * Stands between Spring Cloud Alibaba and the SDK. Alibaba's reads get the version in force and its listeners hear
 * only of versions that passed, so no refresh of any kind brings in a rejected one. The application's own calls go
 * straight to the SDK.
 *
 * <p>Every version of Alibaba keeps its ConfigService in a static field, and none has a hook for it.
 */
final class ConfigInterceptor implements InvocationHandler {
    private static final Logger LOG = LoggerFactory.getLogger(ConfigInterceptor.class);
    private static final String ALIBABA = "com.alibaba.cloud.nacos.";
    private static final String ANNOTATIONS = ALIBABA + "annotation.";

    final ConfigReader reader;
    final ConfigReporter reporter;
    final LastGood lastGood;

    private final NacosConfigProperties properties;
    private final Map<ConfigKey, String> imports = new ConcurrentHashMap<>();
    private final Map<String, LoadedConfig> configs = new ConcurrentSkipListMap<>();
    private volatile boolean reports;
    /** Null until the application's context exists, and for good if that has the feature off. */
    private volatile ConfigSwitcher switcher;

    private ConfigInterceptor(ConfigService service, NacosConfigProperties properties, ConfigSettings settings) {
        this.properties = properties;
        reader = new ConfigReader(service, properties.getTimeout());
        reporter = new ConfigReporter(new RollcallApi(properties.assembleConfigServiceProperties()), reader.namespace());
        lastGood = new LastGood(settings, properties.getServerAddr() + " " + properties.getEndpoint(), reader);
        reports = settings.report();
    }

    private static Field field() {
        Field field = ReflectionUtils.findField(NacosConfigManager.class, "service");
        if (field != null) {
            ReflectionUtils.makeAccessible(field);
        }
        return field;
    }

    /** Returns null if none is installed. */
    static synchronized ConfigInterceptor current() {
        Object service = field() == null ? null : ReflectionUtils.getField(field(), null);
        Object handler = service != null && Proxy.isProxyClass(service.getClass()) ? Proxy.getInvocationHandler(service) : null;
        return handler instanceof ConfigInterceptor ? (ConfigInterceptor) handler : null;
    }

    /** Returns null if the feature is off or cannot work, which leaves Alibaba as it is. */
    static synchronized ConfigInterceptor install(NacosConfigProperties properties, ConfigSettings settings) {
        try {
            if (current() == null && settings.enabled()) {
                ConfigService service = new NacosConfigManager(properties).getConfigService();
                ConfigInterceptor interceptor = new ConfigInterceptor(service, properties, settings);
                Class<?>[] types = {ConfigService.class};
                ReflectionUtils.setField(field(), null, Proxy.newProxyInstance(types[0].getClassLoader(), types, interceptor));
            }
        } catch (RuntimeException | LinkageError e) {
            LOG.warn("Configs will not be tried before they are used: {}", e.toString());
        }
        return current();
    }

    /** Lets the next application in this JVM start afresh. */
    void uninstall() {
        synchronized (ConfigInterceptor.class) {
            if (current() == this) {
                ReflectionUtils.setField(field(), null, reader.service());
            }
        }
        reporter.close();
    }

    /** Returns false if another application in this JVM was first. */
    synchronized boolean attach(ConfigSwitcher owner, ConfigSettings settings) {
        if (switcher == null) {
            switcher = owner;
            reports = settings.report();
        }
        return switcher == owner;
    }

    ConfigSwitcher switcher() {
        return switcher;
    }

    void expectImport(ConfigKey key, String extension) {
        imports.put(key, extension == null ? "" : extension);
    }

    List<LoadedConfig> configs() {
        return new ArrayList<>(configs.values());
    }

    void report(LoadedConfig config) {
        if (reports) {
            reporter.report(config.state());
        }
    }

    /** Returns a config, and reads it if nobody has yet. */
    LoadedConfig load(ConfigKey key) throws NacosException {
        if (!configs.containsKey(key.toString())) {
            configs.putIfAbsent(key.toString(), new LoadedConfig(key, reader.readOrSnapshot(key)));
        }
        return configs.get(key.toString());
    }

    @Override
    public Object invoke(Object proxy, Method method, Object[] args) throws Throwable {
        if (method.getName().equals("getConfig") && args.length == 3) {
            ConfigVersion version = read(new ConfigKey(String.valueOf(args[0]), (String) args[1]), caller());
            if (version != null) {
                return version.exists() ? version.text() : null;
            }
        } else if (method.getName().equals("addListener") && switcher != null && args[2] != null) {
            LoadedConfig config = configs.get(new ConfigKey(String.valueOf(args[0]), (String) args[1]).toString());
            if (config != null && switcher.adopt(config, (Listener) args[2])) {
                return null;
            }
        }
        try {
            return method.invoke(reader.service(), args);
        } catch (InvocationTargetException e) {
            throw e.getCause();
        }
    }

    static boolean refreshes(Listener listener) {
        return listener.getClass().getName().startsWith(ALIBABA + "refresh.");
    }

    static boolean setsAnnotated(Listener listener) {
        return listener.getClass().getName().startsWith(ANNOTATIONS);
    }

    /** The class that called the proxy. */
    private static String caller() {
        StackTraceElement[] stack = new Throwable().getStackTrace(); // This method, invoke, the proxy and its caller.
        return stack.length > 3 ? stack[3].getClassName() : "";
    }

    /** Returns null for a read that is none of our business. */
    private ConfigVersion read(ConfigKey key, String caller) throws NacosException {
        if (caller.startsWith(ANNOTATIONS)) {
            return switcher == null ? null : load(key).inForce();
        }
        boolean imported = caller.startsWith(ALIBABA + "configdata.") && imports.containsKey(key);
        if (!imported && !caller.startsWith(ALIBABA + "client.")) {
            return null;
        }
        if (switcher == null) {
            configs.remove(key.toString()); // Nobody would ever bring another version into force.
        }
        LoadedConfig config = load(key);
        if (!config.hasProperties()) {
            config.loadedBy(imported ? Origin.IMPORT : Origin.BOOTSTRAP, imported ? imports.get(key) : bootstrapExtension(key));
            checkSyntax(config);
        } else if (switcher != null) {
            switcher.reread(config);
        }
        return config.inForce();
    }

    @SuppressWarnings("deprecation")
    private String bootstrapExtension(ConfigKey key) {
        boolean listed = Stream.of(properties.getSharedConfigs(), properties.getExtensionConfigs()).filter(Objects::nonNull)
                .flatMap(List::stream).anyMatch(config -> key.dataId().equals(config.getDataId()));
        return listed ? NacosDataParserHandler.getInstance().getFileExtension(key.dataId()) : properties.getFileExtension();
    }

    /** A version that does not parse would end the start before there is a context. */
    private void checkSyntax(LoadedConfig config) {
        ConfigVersion served = config.inForce();
        Fault fault = config.syntaxFault(served);
        if (fault != null) {
            ConfigVersion good = lastGood.get(config.key);
            config.use(good == null ? served : good);
            config.reject(served, fault.toString());
        }
    }
}
