package example;

import org.springframework.cloud.openfeign.FeignClient;
import org.springframework.web.bind.annotation.GetMapping;

/** Each call goes to the next healthy instance of the service. */
@FeignClient("greeter")
interface Greeter {
    @GetMapping("/greeting")
    String greeting();
}
