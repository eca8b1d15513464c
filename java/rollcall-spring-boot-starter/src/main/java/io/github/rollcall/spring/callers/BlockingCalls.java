package io.github.rollcall.spring.callers;

import org.springframework.cloud.client.ServiceInstance;
import org.springframework.cloud.client.loadbalancer.CompletionContext;
import org.springframework.cloud.client.loadbalancer.LoadBalancerLifecycle;
import org.springframework.cloud.client.loadbalancer.Request;
import org.springframework.cloud.client.loadbalancer.Response;

/** Counts the calls of OpenFeign, RestTemplate and RestClient to one service. */
final class BlockingCalls implements LoadBalancerLifecycle<Object, Object, ServiceInstance> {
    /** With spring-retry, a RestTemplate chooses under one Request and sends under another. */
    private final ThreadLocal<Request<?>> choosing = new ThreadLocal<>();
    private final Calls calls;

    BlockingCalls(Calls calls) {
        this.calls = calls;
    }

    @Override
    @SuppressWarnings("rawtypes")
    public boolean supports(Class requestContext, Class response, Class server) {
        return !ReactiveCalls.counting() && ServiceInstance.class.isAssignableFrom(server);
    }

    @Override
    public void onStart(Request<Object> request) {
        endChoice();
        choosing.set(request);
        calls.choosing(request);
    }

    @Override
    public void onStartRequest(Request<Object> request, Response<ServiceInstance> response) {
        if (response != null && response.hasServer()) {
            calls.sent(request, response.getServer().getHost(), response.getServer().getPort());
        }
        endChoice();
    }

    @Override
    public void onComplete(CompletionContext<Object, ServiceInstance, Object> completion) {
        calls.ended(completion.getLoadBalancerRequest());
        endChoice();
    }

    private void endChoice() {
        Request<?> request = choosing.get();
        if (request != null) {
            choosing.remove();
            calls.chose(request);
        }
    }
}
