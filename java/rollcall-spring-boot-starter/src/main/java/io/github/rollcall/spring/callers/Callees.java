package io.github.rollcall.spring.callers;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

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

    /** Returns what {@link #balancedBy} noted, or otherwise for a service that has no load balancer. */
    boolean keepsNoCopy(String service, boolean otherwise) {
        return keepsNoCopy.getOrDefault(service, otherwise);
    }
}
