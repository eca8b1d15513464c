package io.github.rollcall.spring.callers;

import com.alibaba.nacos.api.naming.pojo.ServiceInfo;
import io.github.rollcall.spring.discovery.WarmUp;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.springframework.cloud.client.ServiceInstance;
import org.springframework.cloud.loadbalancer.core.DelegatingServiceInstanceListSupplier;
import org.springframework.cloud.loadbalancer.core.ServiceInstanceListSupplier;
import reactor.core.publisher.Flux;

/**
 * Takes the place of Spring's cache. A copy serves only while the SDK has the list that it had before the copy was
 * read. Nothing is evicted, so a slow reader has no way to put an old list back.
 */
final class PresentInstances extends DelegatingServiceInstanceListSupplier {
    private final Supplier<ServiceInfo> sdk;
    /** Spring's own limit, for instances that do not come from the SDK. */
    private final Duration ttl;
    private final BooleanSupplier askedForEachCall;
    private volatile Copy copy;

    PresentInstances(ServiceInstanceListSupplier delegate, Supplier<ServiceInfo> sdk, Duration ttl,
            BooleanSupplier askedForEachCall) {
        super(delegate);
        this.sdk = sdk;
        this.ttl = ttl;
        this.askedForEachCall = askedForEachCall;
    }

    @Override
    public Flux<List<ServiceInstance>> get() {
        return Flux.defer(() -> {
            ServiceInfo present = sdk.get();
            Copy last = copy;
            if (last != null && last.serves(present)) {
                return Flux.just(last.forOneCall());
            }
            return delegate.get().take(1).map(instances -> {
                Copy next = new Copy(present, instances);
                copy = next;
                return next.forOneCall();
            });
        });
    }

    private final class Copy {
        private final ServiceInfo source;
        private final List<ServiceInstance> instances;
        private final long readAt = System.nanoTime();
        private final boolean warming;

        Copy(ServiceInfo source, List<ServiceInstance> instances) {
            this.source = source;
            this.instances = instances;
            long now = System.currentTimeMillis();
            warming = instances.stream().anyMatch(instance -> WarmUp.share(instance.getMetadata(), now) < 1);
        }

        /** Like Spring's cache, it keeps no empty list, and outlives an SDK that was closed. */
        boolean serves(ServiceInfo present) {
            return (present == source || present == null) && !instances.isEmpty()
                    && Duration.ofNanos(System.nanoTime() - readAt).compareTo(ttl) < 0;
        }

        /** Round robin knows no weights, so an instance that warms up is in only some of the lists. */
        List<ServiceInstance> forOneCall() {
            if (!warming || !askedForEachCall.getAsBoolean()) {
                return instances;
            }
            long now = System.currentTimeMillis();
            List<ServiceInstance> some = new ArrayList<>(instances);
            some.removeIf(instance -> ThreadLocalRandom.current().nextDouble() >= WarmUp.share(instance.getMetadata(), now));
            return some.isEmpty() ? instances : some;
        }
    }
}
