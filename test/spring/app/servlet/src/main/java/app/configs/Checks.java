package app.configs;

import io.github.rollcall.spring.config.ConfigCheck;
import java.util.concurrent.Semaphore;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Profile;

/** The application's own check, which a test can keep busy. */
@Configuration
@Profile("configs")
@ConditionalOnClass(name = "io.github.rollcall.spring.config.ConfigCheck")
public class Checks {
    static final Semaphore GO_ON = new Semaphore(0);

    @Bean
    ConfigCheck luck() {
        return candidate -> {
            Shop shop = candidate.bind("shop", Shop.class);
            if (shop.getLimit() == 13) {
                throw new IllegalArgumentException("13 is unlucky for " + candidate.getEnvironment().getProperty("db.password"));
            } else if ("slow".equals(shop.getRelease())) {
                GO_ON.acquire();
            }
        };
    }
}
