package io.github.rollcall.spring.discovery;

import com.alibaba.nacos.api.naming.remote.request.AbstractNamingRequest;
import java.util.List;
import java.util.Map;

/** What an application says of one subscription. The SDK sends the class's name as the type, and its getters as JSON. */
public final class RollcallConfirmRequest extends AbstractNamingRequest {
    String clusters;
    long lastRefTime;
    List<Map<String, Object>> calling;
    boolean stopped;

    public String getClusters() {
        return clusters;
    }

    public long getLastRefTime() {
        return lastRefTime;
    }

    public List<Map<String, Object>> getCalling() {
        return calling;
    }

    public boolean isStopped() {
        return stopped;
    }
}
