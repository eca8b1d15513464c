package app.traffic;

import org.springframework.cloud.client.loadbalancer.reactive.ReactorLoadBalancerExchangeFilterFunction;
import org.springframework.cloud.gateway.route.RouteLocator;
import org.springframework.cloud.gateway.route.builder.RouteLocatorBuilder;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Profile;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Mono;

/** Passes /gateway/PATH and /webclient/PATH on to the service "backend", and /orders/PATH to "orders". */
@RestController
@Profile("traffic")
public class Routes {
    private final WebClient client;

    Routes(ReactorLoadBalancerExchangeFilterFunction balancer) {
        client = WebClient.builder().filter(balancer).build();
    }

    @GetMapping("/webclient/{path}")
    Mono<String> webClient(@PathVariable String path) {
        return client.get().uri("http://backend/" + path).retrieve().bodyToMono(String.class);
    }

    @Bean
    RouteLocator trafficRoutes(RouteLocatorBuilder builder) {
        return builder.routes()
                .route(r -> r.path("/gateway/**").filters(f -> f.stripPrefix(1)).uri("lb://backend"))
                .route(r -> r.path("/orders/**").filters(f -> f.stripPrefix(1)).uri("lb://orders"))
                .build();
    }
}
