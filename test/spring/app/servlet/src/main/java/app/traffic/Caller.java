package app.traffic;

import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.cloud.client.loadbalancer.LoadBalanced;
import org.springframework.cloud.openfeign.EnableFeignClients;
import org.springframework.cloud.openfeign.FeignClient;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Profile;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.client.RestTemplate;

/** Passes /CLIENT/PATH on to the service "backend". */
@RestController
@Profile("traffic")
public class Caller {
    @Autowired
    private Backend feign;
    @Autowired
    private RestTemplate template;

    @GetMapping("/feign/{path}")
    String feign(@PathVariable String path) {
        return feign.get(path);
    }

    @GetMapping("/template/{path}")
    String template(@PathVariable String path) {
        return template.getForObject("http://backend/" + path, String.class);
    }

    @FeignClient("backend")
    interface Backend {
        @GetMapping("/{path}")
        String get(@PathVariable("path") String path);
    }

    @Configuration(proxyBeanMethods = false)
    @Profile("traffic")
    @EnableFeignClients(clients = Backend.class)
    static class Clients {
        @Bean
        @LoadBalanced
        RestTemplate restTemplate() {
            return new RestTemplate();
        }
    }
}
