package io.github.rollcall.spring.config;

import java.time.Duration;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Lets a refresh happen between requests, so that no response mixes two versions. Spring changes beans in place
 * and one by one, so new requests wait while those under way end and the refresh runs. Every wait has a limit.
 */
final class RequestGate {
    /** Once a request has been held this long the refresh hangs, and the gate opens for all. */
    static final Duration LONGEST_WAIT = Duration.ofSeconds(15);

    private static final Logger LOG = LoggerFactory.getLogger(RequestGate.class);
    /** A request of ten holds' length is taken for a stream, and a change waits no longer for a lull either. */
    private static final int PATIENCE = 10;
    private static final int ATTEMPTS = 3;
    private static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(1);

    final Duration longestWait;

    private final long hold;
    private final String management;
    private final Set<Request> underWay = ConcurrentHashMap.newKeySet();
    /** Null while requests may pass. It is completed when they may again. */
    private volatile CompletableFuture<Void> closed;

    RequestGate(Duration hold, Duration longestWait, String managementPath) {
        this.longestWait = longestWait;
        this.hold = hold.toNanos();
        management = managementPath.replaceAll("/+$", "");
    }

    /** Probes must not be held, and /actuator/refresh must not be waited for. */
    boolean guards(String path) {
        return hold > 0 && (management.isEmpty() || !path.equals(management) && !path.startsWith(management + "/"));
    }

    /** Opens the gate under a refresh that hangs. Else each later request would wait as long, and the threads run out. */
    static void giveUp(CompletableFuture<Void> waiting) {
        if (waiting.complete(null)) {
            LOG.warn("The refresh takes too long, so requests go on and may see both versions");
        }
    }

    Request request() {
        return new Request();
    }

    <T> T betweenRequests(Supplier<T> work) {
        try {
            if (hold > 0 && !close()) {
                LOG.warn("Changing configs under long requests, which may see both versions");
            }
            return work.get();
        } finally {
            open();
        }
    }

    /** Returns whether no request is under way. Nobody is held while a slow one makes that hopeless. */
    private boolean close() {
        long deadline = System.nanoTime() + PATIENCE * hold;
        for (int attempt = 1; ; attempt++) {
            boolean lull = await(() -> noneAged(hold), deadline);
            closed = new CompletableFuture<>();
            if (await(() -> noneAged(Long.MIN_VALUE), System.nanoTime() + hold) || !lull || attempt == ATTEMPTS) {
                return underWay.stream().noneMatch(request -> request.admitted);
            }
            open();
        }
    }

    private void open() {
        CompletableFuture<Void> waiting = closed;
        closed = null;
        if (waiting != null) {
            waiting.complete(null);
        }
    }

    /** Whether no request but streams is at least that old. */
    private boolean noneAged(long age) {
        long now = System.nanoTime();
        return underWay.stream().noneMatch(request -> now - request.began >= age && now - request.began < PATIENCE * hold);
    }

    private static boolean await(BooleanSupplier condition, long deadline) {
        while (!condition.getAsBoolean()) {
            if (System.nanoTime() - deadline >= 0) {
                return false;
            }
            LockSupport.parkNanos(POLL_NANOS);
        }
        return true;
    }

    /** One request's way through the gate. */
    final class Request {
        private volatile long began;
        private volatile boolean admitted;

        /** Returns null if it may go on, or else what to wait for before it asks again. */
        CompletableFuture<Void> tryEnter() {
            began = System.nanoTime();
            underWay.add(this); // First, so that either the gate sees the request or the request sees the gate closed.
            CompletableFuture<Void> waiting = closed;
            admitted = waiting == null || waiting.isDone();
            if (admitted) {
                return null;
            }
            underWay.remove(this);
            return waiting;
        }

        /** Blocks while the gate is closed. */
        void enter() {
            for (CompletableFuture<Void> waiting = tryEnter(); waiting != null; waiting = tryEnter()) {
                try {
                    waiting.get(longestWait.toMillis(), TimeUnit.MILLISECONDS);
                } catch (ExecutionException | TimeoutException e) {
                    giveUp(waiting);
                } catch (InterruptedException e) {
                    Thread.currentThread().interrupt();
                    return;
                }
            }
        }

        void leave() {
            underWay.remove(this);
        }
    }
}
