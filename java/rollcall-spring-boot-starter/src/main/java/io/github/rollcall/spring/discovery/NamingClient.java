package io.github.rollcall.spring.discovery;

import com.alibaba.nacos.api.exception.NacosException;
import com.alibaba.nacos.api.naming.NamingService;
import com.alibaba.nacos.api.naming.pojo.ServiceInfo;
import com.alibaba.nacos.client.naming.cache.ServiceInfoHolder;
import com.alibaba.nacos.common.remote.client.Connection;
import com.alibaba.nacos.common.remote.client.RpcClient;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import org.springframework.beans.DirectFieldAccessor;

/**
 * The lists and the connection of the SDK's NamingService, which has no public way to them. The fields are the same
 * from SDK 2.1 to 3.1. A confirmation travels on that connection, which ties it to the very subscription.
 */
public final class NamingClient {
    private static final long TIMEOUT_MILLIS = 3000;

    private final String namespace;
    private final Map<String, ServiceInfo> lists;
    private final RpcClient rpc;
    private final DirectFieldAccessor rpcFields;
    /** The latest connections that led to Rollcall, and to something else. */
    private volatile Connection toRollcall;
    private volatile Connection toOther;

    NamingClient(NamingService sdk) {
        DirectFieldAccessor fields = new DirectFieldAccessor(sdk);
        namespace = (String) fields.getPropertyValue("namespace");
        lists = ((ServiceInfoHolder) fields.getPropertyValue("serviceInfoHolder")).getServiceInfoMap();
        rpc = (RpcClient) fields.getPropertyValue("clientProxy.grpcClientProxy.rpcClient");
        rpcFields = new DirectFieldAccessor(rpc);
    }

    public String namespace() {
        return namespace;
    }

    /** The SDK's lists, by GROUP@@service. It puts a new object there for each list that it gets, before it acknowledges that. */
    public Map<String, ServiceInfo> lists() {
        return Collections.unmodifiableMap(lists);
    }

    /** Returns null while there is none. */
    public synchronized Connection connection() {
        return rpc.isRunning() ? (Connection) rpcFields.getPropertyValue("currentConnection") : null;
    }

    /** Reports whether the SDK is connected to a server that takes confirmations. It asks once on each connection. */
    public boolean reachesRollcall() {
        Connection connection = connection();
        if (connection == null || connection == toOther) {
            return false;
        }
        try {
            if (connection == toRollcall || send(connection, new RollcallConfirmRequest())) {
                toRollcall = connection;
                return true;
            }
            toOther = connection;
            return false;
        } catch (NacosException e) {
            return false;
        }
    }

    /**
     * Tells the server that the application chooses from no list before this one, and reports whether it took that.
     *
     * @param calling the addresses outside the list at which calls are under way
     * @param stopped whether the application has made its last call
     */
    public boolean confirm(Connection connection, ServiceInfo list, Collection<InetSocketAddress> calling, boolean stopped) {
        RollcallConfirmRequest request = new RollcallConfirmRequest();
        request.setNamespace(namespace);
        request.setGroupName(list.getGroupName());
        request.setServiceName(list.getName());
        request.clusters = list.getClusters();
        request.lastRefTime = list.getLastRefTime();
        request.stopped = stopped;
        request.calling = new ArrayList<>();
        for (InetSocketAddress address : calling) {
            Map<String, Object> json = new HashMap<>();
            json.put("ip", address.getHostString());
            json.put("port", address.getPort());
            request.calling.add(json);
        }
        try {
            return connection == toRollcall && send(connection, request);
        } catch (NacosException e) {
            return false;
        }
    }

    /** It goes past the RpcClient, which would answer a failure by leaving the server. */
    private static boolean send(Connection connection, RollcallConfirmRequest request) throws NacosException {
        return connection.request(request, TIMEOUT_MILLIS).isSuccess();
    }
}
