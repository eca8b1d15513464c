package io.github.rollcall.spring.callers;

import static org.springframework.cloud.gateway.support.ServerWebExchangeUtils.GATEWAY_REQUEST_URL_ATTR;
import static org.springframework.cloud.gateway.support.ServerWebExchangeUtils.GATEWAY_SCHEME_PREFIX_ATTR;

import java.net.URI;
import java.util.function.Supplier;
import org.springframework.cloud.gateway.filter.GatewayFilterChain;
import org.springframework.cloud.gateway.filter.GlobalFilter;
import org.springframework.cloud.gateway.filter.ReactiveLoadBalancerClientFilter;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/** Counts the calls of Spring Cloud Gateway. */
final class GatewayCalls extends ReactiveCalls<GlobalFilter> {
    GatewayCalls(Supplier<Callees> callees) {
        super(GlobalFilter.class, callees);
    }

    @Override
    boolean isFilter(Object bean) {
        return bean.getClass() == ReactiveLoadBalancerClientFilter.class;
    }

    @Override
    GlobalFilter counted(GlobalFilter filter) {
        return (exchange, next) -> filter(filter, exchange, next);
    }

    private Mono<Void> filter(GlobalFilter filter, ServerWebExchange exchange, GatewayFilterChain next) {
        URI url = exchange.getAttribute(GATEWAY_REQUEST_URL_ATTR);
        if (url == null || url.getHost() == null
                || !"lb".equals(url.getScheme()) && !"lb".equals(exchange.getAttribute(GATEWAY_SCHEME_PREFIX_ATTR))) {
            return filter.filter(exchange, next);
        }
        return count(url.getHost(), call -> filter.filter(exchange,
                chosen -> next.filter(chosen).doFirst(() -> call.sent(chosen.getRequiredAttribute(GATEWAY_REQUEST_URL_ATTR)))));
    }
}
