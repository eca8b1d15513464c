package io.github.rollcall.spring.config;

import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;

import java.time.Duration;
import org.junit.jupiter.api.Test;

class RequestGateTest {
    private final RequestGate gate = new RequestGate(Duration.ofMillis(1), Duration.ofMillis(1), "/actuator");

    @Test
    void aRefreshThatHangsHoldsRequestsOnlyOnce() {
        for (int refresh = 0; refresh < 2; refresh++) {
            gate.betweenRequests(() -> {
                RequestGate.Request first = gate.request();
                RequestGate.Request later = gate.request();
                assertNotNull(first.tryEnter());
                first.enter();
                assertNull(later.tryEnter());
                first.leave();
                later.leave();
                return null;
            });
        }
    }
}
