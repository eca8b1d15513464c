package io.github.rollcall.spring.config;

import java.util.concurrent.CompletableFuture;
import org.springframework.core.Ordered;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.WebFilter;
import org.springframework.web.server.WebFilterChain;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** Takes the requests of WebFlux through the gate. A held one blocks no thread. */
final class ReactiveGateFilter implements WebFilter, Ordered {
    private final RequestGate gate;

    ReactiveGateFilter(RequestGate gate) {
        this.gate = gate;
    }

    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE + 2; // After the filter that times requests.
    }

    @Override
    public Mono<Void> filter(ServerWebExchange exchange, WebFilterChain chain) {
        if (!gate.guards(exchange.getRequest().getPath().pathWithinApplication().value())) {
            return chain.filter(exchange);
        }
        return Mono.using(gate::request, request -> enter(request).then(Mono.defer(() -> chain.filter(exchange))),
                RequestGate.Request::leave);
    }

    private Mono<Boolean> enter(RequestGate.Request request) {
        CompletableFuture<Void> waiting = request.tryEnter();
        if (waiting == null) {
            return Mono.empty();
        }
        // A future of its own, since a request that is cancelled would cancel the one that all share.
        return Mono.fromFuture(waiting.thenApply(open -> true))
                .timeout(gate.longestWait, Mono.fromRunnable(() -> RequestGate.giveUp(waiting)))
                .publishOn(Schedulers.parallel()).flatMap(open -> enter(request));
    }
}
