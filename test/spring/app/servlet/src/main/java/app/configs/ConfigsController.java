package app.configs;

import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Semaphore;
import org.springframework.cloud.context.environment.EnvironmentChangeEvent;
import org.springframework.context.annotation.Profile;
import org.springframework.context.event.EventListener;
import org.springframework.core.env.Environment;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Shows which configs are in force. */
@RestController
@Profile("configs")
public class ConfigsController {
    private final Shop shop;
    private final Pricing pricing;
    private final Banner banner;
    private final Environment environment;
    private final List<String> refreshes = new CopyOnWriteArrayList<>();
    private final Semaphore never = new Semaphore(0);

    ConfigsController(Shop shop, Pricing pricing, Banner banner, Environment environment) {
        this.shop = shop;
        this.pricing = pricing;
        this.banner = banner;
        this.environment = environment;
    }

    @GetMapping("/configs/all")
    String all() {
        return "shop=" + shop.getRelease() + " limit=" + shop.getLimit() + " discount=" + shop.getDiscount()
                + " tags=" + shop.getTags() + " sizes=" + Globals.sizes
                + " environment=" + environment.getProperty("shop.release")
                + " pricing=" + pricing.release() + " " + pricing.describe() + " banner=" + banner;
    }

    @GetMapping("/configs/pair")
    String pair() throws InterruptedException {
        String first = shop.getRelease();
        Thread.sleep(20);
        return first + " " + pricing.release();
    }

    @GetMapping("/configs/pair-async")
    Callable<String> pairAsync() {
        return this::pair;
    }

    @GetMapping("/configs/hang")
    void hang() throws InterruptedException {
        never.acquire();
    }

    @GetMapping("/configs/waiting")
    String waiting() {
        return "checks=" + Checks.GO_ON.getQueueLength() + " requests=" + never.getQueueLength();
    }

    @GetMapping("/configs/go-on")
    void goOn() {
        Checks.GO_ON.release();
    }

    @GetMapping("/configs/refreshes")
    String refreshes() {
        return String.join(" ", refreshes);
    }

    @EventListener(EnvironmentChangeEvent.class)
    void refreshed() {
        refreshes.add(environment.getProperty("shop.release"));
    }
}
