package io.github.rollcall;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.alibaba.nacos.api.utils.NetUtils;
import com.alibaba.nacos.common.remote.client.RpcClient;
import com.alibaba.nacos.common.remote.client.RpcClientFactory;
import java.lang.reflect.Method;
import java.util.Collections;
import java.util.Map;
import java.util.TreeMap;

/** Who this process is to the server: in lists of subscribers and listeners, in rollouts, and in reports. */
public final class Identity {
    /** These leave the SDK's own labels room within the server's limits. */
    private static final int MAX_NAME_BYTES = 128;
    private static final int MAX_LABELS = 16;
    private static final int MAX_LABEL_BYTES = 1024;
    private static final String SDK_LABEL = "app_";

    private static Identity declared;
    /** Once the server has heard a name, it holds for the life of the process. */
    private static boolean announced;

    private final String app;
    private final Map<String, String> labels;

    private Identity(String app, Map<String, String> labels) {
        this.app = app;
        this.labels = Collections.unmodifiableMap(new TreeMap<>(labels));
    }

    /**
     * Names the application on all its Nacos clients. Call it before their first request.
     *
     * @throws IllegalArgumentException if the name is empty or over 128 bytes, or the labels are over 16 or over 1,024 bytes
     */
    public static synchronized void declare(String app, Map<String, String> labels) {
        if (app.isEmpty() || bytes(app) > MAX_NAME_BYTES) {
            throw new IllegalArgumentException("an application's name must have 1 to " + MAX_NAME_BYTES + " bytes");
        }
        int size = labels.entrySet().stream().mapToInt(label -> bytes(label.getKey() + label.getValue())).sum();
        if (labels.size() > MAX_LABELS || size > MAX_LABEL_BYTES) {
            throw new IllegalArgumentException("labels are limited to " + MAX_LABELS + ", and " + MAX_LABEL_BYTES + " bytes");
        }
        if (!announced) {
            declared = new Identity(app, labels);
        }
    }

    /** Returns what to tell the server, or null. */
    static synchronized Identity announce() {
        announced = declared != null;
        return declared;
    }

    /** Returns what the server shows for this process's config listeners: what was declared, and what the SDK adds. */
    public static synchronized Identity current() {
        Map<String, String> sdk = configClientLabels();
        Map<String, String> labels = new TreeMap<>(announced ? declared.labels : Collections.emptyMap());
        sdk.forEach((name, value) -> {
            if (name.startsWith(SDK_LABEL)) {
                labels.put(name.substring(SDK_LABEL.length()), value);
            }
        });
        return new Identity(announced ? declared.app : sdk.getOrDefault("AppName", "unknown"), labels);
    }

    private static Map<String, String> configClientLabels() {
        for (Map.Entry<String, RpcClient> client : RpcClientFactory.getAllClientEntries()) {
            if ("config".equals(client.getValue().getLabels().get("module"))) {
                return client.getValue().getLabels();
            }
        }
        return Collections.emptyMap();
    }

    private static int bytes(String text) {
        return text.getBytes(UTF_8).length;
    }

    /** The address that the SDK gives as its own. */
    public String ip() {
        try {
            for (Method method : NetUtils.class.getMethods()) {
                if (method.getName().equalsIgnoreCase("localIp")) { // SDK 2 has it as localIP.
                    return (String) method.invoke(null);
                }
            }
            throw new NoSuchMethodException("localIp");
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException("this Nacos SDK does not tell its address", e);
        }
    }

    public String app() {
        return app;
    }

    public Map<String, String> labels() {
        return labels;
    }
}
