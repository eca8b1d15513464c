package app.configs;

import java.time.Duration;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.cloud.context.config.annotation.RefreshScope;
import org.springframework.context.annotation.Profile;
import org.springframework.stereotype.Component;

/** A bean that a refresh makes anew. */
@Component
@Profile("configs")
@RefreshScope
public class Pricing {
    private final String release;

    @Value("#{100 / ${pricing.parts:1}}")
    private int share;

    @Value("${pricing.timeout}")
    private Duration timeout;

    public Pricing(@Value("${pricing.release}") String release) {
        if (release.equals("boom")) { // No trial can foresee this.
            throw new IllegalStateException("that release is withdrawn");
        }
        this.release = release;
    }

    public String release() {
        return release;
    }

    public String describe() {
        return "share=" + share + " timeout=" + timeout.getSeconds();
    }
}
