package app.configs.modern;

import org.hibernate.validator.constraints.Range;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Profile;
import org.springframework.validation.annotation.Validated;

/** Constructor-bound properties, as Boot 3 and later write them. */
@ConfigurationProperties("pool")
@Validated
public class Pool {
    @Range(max = 64)
    private final int maxSize;

    public Pool(int maxSize) {
        this.maxSize = maxSize;
    }

    @Configuration
    @Profile("configs")
    @EnableConfigurationProperties(Pool.class)
    static class Enable {
    }
}
