package app.configs;

import java.util.Map;
import java.util.TreeMap;
import org.hibernate.validator.constraints.Range;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.context.annotation.Profile;
import org.springframework.stereotype.Component;
import org.springframework.validation.annotation.Validated;

/** Properties that a refresh changes in place. */
@Component
@Profile("configs")
@ConfigurationProperties("shop")
@Validated
public class Shop {
    private final Map<String, String> tags = new TreeMap<>();
    private String release;
    @Range(min = 1, max = 1000)
    private int limit;
    private int discount;

    public Map<String, String> getTags() {
        return tags;
    }

    public String getRelease() {
        return release;
    }

    public void setRelease(String release) {
        this.release = release;
    }

    public int getLimit() {
        return limit;
    }

    public void setLimit(int limit) {
        this.limit = limit;
    }

    public int getDiscount() {
        return discount;
    }

    public void setDiscount(int discount) {
        this.discount = discount;
    }
}
