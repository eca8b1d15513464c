package app.configs;

import java.util.List;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.context.annotation.Profile;
import org.springframework.stereotype.Component;

/** Properties in static fields, which a trial on a copy of the bean would change. */
@Component
@Profile("configs")
@ConfigurationProperties("globals")
public class Globals {
    static volatile List<Integer> sizes;

    public void setSizes(List<Integer> value) {
        sizes = value;
    }
}
