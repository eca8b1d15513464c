package io.github.rollcall.spring.callers;

import static java.util.Collections.emptySet;
import static java.util.Collections.singleton;
import static java.util.Collections.singletonList;
import static org.junit.jupiter.api.Assertions.assertEquals;

import com.alibaba.nacos.api.naming.pojo.ServiceInfo;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;
import org.springframework.cloud.client.DefaultServiceInstance;
import org.springframework.cloud.client.ServiceInstance;
import org.springframework.cloud.loadbalancer.core.ServiceInstanceListSupplier;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Sinks;

class PresentInstancesTest {
    private final AtomicReference<ServiceInfo> sdk = new AtomicReference<>(new ServiceInfo());
    private final List<Sinks.One<List<ServiceInstance>>> reads = new ArrayList<>();
    private final List<Integer> chosen = new ArrayList<>();
    private final PresentInstances present = new PresentInstances(new ServiceInstanceListSupplier() {
        @Override
        public String getServiceId() {
            return "orders";
        }

        @Override
        public Flux<List<ServiceInstance>> get() {
            reads.add(Sinks.one());
            return reads.get(reads.size() - 1).asMono().flux();
        }
    }, sdk::get, Duration.ofHours(1), () -> true);

    private void choose() {
        present.get().subscribe(list -> chosen.add(list.get(0).getPort()));
    }

    private void answer(int read, int port) {
        reads.get(read).tryEmitValue(singletonList(new DefaultServiceInstance("", "orders", "127.0.0.1", port, false)));
    }

    @Test
    void aSlowReaderCannotPutAnOldListBack() {
        choose();
        sdk.set(new ServiceInfo());
        choose();
        answer(1, 2);
        answer(0, 1);

        choose();
        answer(2, 2);
        assertEquals("[2, 1, 2]", chosen.toString());
    }

    @Test
    void aCopyServesUntilTheNextPushAndAfterTheSdkHasClosed() {
        choose();
        answer(0, 1);
        choose();
        sdk.set(null);
        choose();
        assertEquals("[1, 1, 1]", chosen.toString());
    }

    @Test
    void aCallThatMayHaveReadTheOldListHoldsBackTheConfirmation() {
        Calls calls = new Calls();
        Object call = new Object();
        calls.choosing(call);
        long listSeen = System.nanoTime();
        assertEquals(Optional.empty(), calls.addresses(listSeen));

        calls.sent(call, "[::1]", 80);
        assertEquals(Optional.of(singleton(Calls.address("::1", 80))), calls.addresses(listSeen));
        calls.ended(call);
        assertEquals(Optional.of(emptySet()), calls.addresses(listSeen));
    }
}
