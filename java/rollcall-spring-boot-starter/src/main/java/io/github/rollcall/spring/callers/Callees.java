package io.github.rollcall.spring.callers;

import com.alibaba.nacos.api.naming.pojo.ServiceInfo;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.util.StringUtils;

/** The services that the application calls through Spring Cloud LoadBalancer, which keeps a context for each too. */
final class Callees {
    private final Map<String, Calls> calls = new ConcurrentHashMap<>();
    private final Map<String, Boolean> keepsNoCopy = new ConcurrentHashMap<>();

    Calls calls(String service) {
        Calls known = calls.get(service); // On Java 8, computeIfAbsent locks even when the key is there.
        return known != null ? known : calls.computeIfAbsent(service, name -> new Calls());
    }

    /** Notes whether a service's load balancer is known to choose from the SDK's present list. */
    void balancedBy(String service, boolean presentList) {
        keepsNoCopy.put(service, presentList);
    }

    /**
     * Reports whether the application is known to keep no copy of a list. A load balancer follows only the whole list in
     * the application's own group: where a DiscoveryClient looks elsewhere, its copy lasts as long as Spring's would.
     *
     * @param watched whether a NacosWatch follows the service, which it does for one cluster
     * @param routed whether a Gateway follows the service to make a route of it
     */
    boolean keepsNoCopy(ServiceInfo list, String group, boolean watched, boolean routed) {
        return group.equals(list.getGroupName()) && (watched || !StringUtils.hasText(list.getClusters()))
                && keepsNoCopy.getOrDefault(list.getName(), watched || routed);
    }
}
