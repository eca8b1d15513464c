package io.github.rollcall.spring.actuate;

import com.alibaba.nacos.api.remote.RemoteConstants;
import com.alibaba.nacos.common.remote.client.RpcClient;
import com.alibaba.nacos.common.remote.client.RpcClientFactory;
import io.github.rollcall.config.ConfigState;
import io.github.rollcall.spring.config.ConfigStates;
import io.github.rollcall.spring.discovery.Subscriptions;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.TreeMap;

/** What the application has from the registry at this moment. Reading it makes no call. */
final class RegistryState {
    /** Each is null in an application that does not use that half of the SDK. */
    private final Subscriptions subscriptions;
    private final ConfigStates configs;

    RegistryState(Subscriptions subscriptions, ConfigStates configs) {
        this.subscriptions = subscriptions;
        this.configs = configs;
    }

    /** Whether the SDK's connections are up, for "naming" and for "config". Its getServerStatus always says UP in 2.2. */
    Map<String, Boolean> connections() {
        Map<String, Boolean> connections = new TreeMap<>();
        for (Map.Entry<String, RpcClient> entry : RpcClientFactory.getAllClientEntries()) {
            RpcClient client = entry.getValue();
            String module = client.getLabels().get(RemoteConstants.LABEL_MODULE);
            if (module != null && !client.isShutdown()) {
                connections.merge(module, client.isRunning(), Boolean::logicalAnd);
            }
        }
        return connections;
    }

    Map<String, Subscriptions.Listed> lists() {
        return subscriptions == null ? Collections.emptyMap() : subscriptions.lists();
    }

    /** The configs by GROUP/DATAID. */
    Map<String, ConfigState> configs() {
        Map<String, ConfigState> states = new TreeMap<>();
        if (configs != null) {
            configs.get().forEach(state -> states.put(state.key().group() + "/" + state.key().dataId(), state));
        }
        return states;
    }

    /** It is never DOWN, for which a probe would restart an application that runs well on what it has. */
    String status() {
        return connections().containsValue(false) ? "UNKNOWN" : "UP";
    }

    Map<String, Object> details() {
        Map<String, Object> services = new TreeMap<>();
        lists().forEach((name, list) -> services.put(name,
                map("instances", list.instances(), "ageSeconds", list.age().getSeconds())));
        Map<String, Object> verdicts = new TreeMap<>();
        configs().forEach((name, state) -> verdicts.put(name,
                map("state", state.outcome(), "since", state.since().toString(), "error", state.error())));
        return map("connected", connections(), "services", services, "configs", verdicts);
    }

    private static Map<String, Object> map(Object... namesAndValues) {
        Map<String, Object> map = new LinkedHashMap<>();
        for (int i = 0; i < namesAndValues.length; i += 2) {
            map.put((String) namesAndValues[i], namesAndValues[i + 1]);
        }
        return map;
    }
}
