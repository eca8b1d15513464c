package io.github.rollcall.spring.config;

import java.nio.file.Path;
import java.nio.file.Paths;
import java.time.Duration;
import org.springframework.boot.context.properties.bind.Binder;

/** The settings under rollcall.config. They are read before there are beans. */
final class ConfigSettings {
    private final Binder binder;

    ConfigSettings(Binder binder) {
        this.binder = binder;
    }

    boolean enabled() {
        return on("rollcall.enabled") && on("rollcall.config.enabled");
    }

    boolean report() {
        return on("rollcall.config.report");
    }

    /** How long new requests may be held for those under way to end. Zero holds none. */
    Duration hold() {
        return binder.bind("rollcall.config.hold", Duration.class).orElse(Duration.ofSeconds(1));
    }

    boolean lastGood() {
        return on("rollcall.config.last-good");
    }

    Path lastGoodDir() {
        String home = System.getProperty("JM.SNAPSHOT.PATH", System.getProperty("user.home")); // Where the SDK keeps its own.
        return Paths.get(text("rollcall.config.last-good-dir", Paths.get(home, "nacos", "rollcall").toString()));
    }

    String application() {
        return text("spring.application.name", "");
    }

    String managementPath() {
        return text("management.endpoints.web.base-path", "/actuator");
    }

    private boolean on(String name) {
        return binder.bind(name, Boolean.class).orElse(true);
    }

    private String text(String name, String otherwise) {
        return binder.bind(name, String.class).orElse(otherwise);
    }
}
