package app.configs;

import java.time.Duration;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.annotation.Profile;
import org.springframework.core.env.Environment;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Mono;

/** Reads two configs at different moments of one WebFlux request. */
@RestController
@Profile("configs")
public class PairController {
    private final Environment environment;

    /** No refresh sets the limit again, but the next start would fail on a bad one. */
    PairController(Environment environment, @Value("${shop.limit}") int limit) {
        this.environment = environment;
    }

    @GetMapping("/configs/pair")
    Mono<String> pair() {
        String first = environment.getProperty("shop.release");
        return Mono.delay(Duration.ofMillis(20)).map(tick -> first + " " + environment.getProperty("pricing.release"));
    }
}
