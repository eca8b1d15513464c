package app.traffic.modern;

import org.springframework.cloud.client.loadbalancer.LoadBalanced;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Profile;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.client.RestClient;

/** Passes /restclient/PATH on to the service "backend". */
@RestController
@Profile("traffic")
public class RestClientCaller {
    private final RestClient client;

    RestClientCaller(RestClient.Builder builder) {
        client = builder.build();
    }

    @GetMapping("/restclient/{path}")
    String get(@PathVariable String path) {
        return client.get().uri("http://backend/" + path).retrieve().body(String.class);
    }

    @Configuration(proxyBeanMethods = false)
    @Profile("traffic")
    static class Builder {
        @Bean
        @LoadBalanced
        RestClient.Builder balancedRestClient() {
            return RestClient.builder();
        }
    }
}
