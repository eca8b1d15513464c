package example;

import org.springframework.beans.factory.annotation.Value;
import org.springframework.cloud.context.config.annotation.RefreshScope;
import org.springframework.http.MediaType;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Spring builds this controller anew whenever greeter.yaml is published. */
@RefreshScope
@RestController
class GreetingController {
    private final String answer;

    GreetingController(
            @Value("${greeting:Hello}") String greeting,
            @Value("${server.address}:${server.port}") String self) {
        this.answer = greeting + " from " + self + "\n";
    }

    @GetMapping(path = "/greeting", produces = MediaType.TEXT_PLAIN_VALUE)
    String greeting() {
        return answer;
    }
}
