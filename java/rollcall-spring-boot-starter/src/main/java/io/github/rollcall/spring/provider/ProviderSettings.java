package io.github.rollcall.spring.provider;

import io.github.rollcall.Drain;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.convert.DurationStyle;
import org.springframework.core.env.Environment;

/** The settings under rollcall.provider. A bare number is in seconds. */
final class ProviderSettings {
    final Duration drainTimeout;
    final Duration readyTimeout;
    final Duration warmUp;

    ProviderSettings(Environment environment) {
        Binder settings = Binder.get(environment);
        drainTimeout = read(settings, "rollcall.provider.drain-timeout", Drain.DEFAULT_TIMEOUT);
        readyTimeout = read(settings, "rollcall.provider.ready-timeout", Duration.ofMinutes(2));
        warmUp = read(settings, "rollcall.provider.warm-up", Duration.ZERO);
    }

    private static Duration read(Binder settings, String name, Duration standard) {
        try {
            return settings.bind(name, String.class).map(text -> DurationStyle.detectAndParse(text.trim(), ChronoUnit.SECONDS))
                    .orElse(standard);
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException(name + " must be a time such as 20s: " + e.getMessage(), e);
        }
    }
}
