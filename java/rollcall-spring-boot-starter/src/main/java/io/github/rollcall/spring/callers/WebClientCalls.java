package io.github.rollcall.spring.callers;

import java.util.function.Supplier;
import org.springframework.cloud.client.loadbalancer.reactive.ReactorLoadBalancerExchangeFilterFunction;
import org.springframework.cloud.client.loadbalancer.reactive.RetryableLoadBalancerExchangeFilterFunction;
import org.springframework.web.reactive.function.client.ClientRequest;
import org.springframework.web.reactive.function.client.ClientResponse;
import org.springframework.web.reactive.function.client.ExchangeFilterFunction;
import org.springframework.web.reactive.function.client.ExchangeFunction;
import reactor.core.publisher.Mono;

/** Counts the calls of WebClient. */
final class WebClientCalls extends ReactiveCalls<ExchangeFilterFunction> {
    WebClientCalls(Supplier<Callees> callees) {
        super(ExchangeFilterFunction.class, callees);
    }

    @Override
    boolean isFilter(Object bean) {
        return bean.getClass() == ReactorLoadBalancerExchangeFilterFunction.class
                || bean.getClass() == RetryableLoadBalancerExchangeFilterFunction.class;
    }

    @Override
    ExchangeFilterFunction counted(ExchangeFilterFunction filter) {
        return (request, next) -> filter(filter, request, next);
    }

    private Mono<ClientResponse> filter(ExchangeFilterFunction filter, ClientRequest request, ExchangeFunction next) {
        String service = request.url().getHost();
        if (service == null) {
            return filter.filter(request, next);
        }
        return count(service, call -> filter.filter(request,
                chosen -> next.exchange(chosen).doFirst(() -> call.sent(chosen.url())).doOnTerminate(call::mayRetry)));
    }
}
