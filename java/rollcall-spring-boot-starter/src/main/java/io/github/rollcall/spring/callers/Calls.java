package io.github.rollcall.spring.callers;

import java.net.InetSocketAddress;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.TimeUnit;

/** The calls to one service that are under way. Each is known by an object that stays the same throughout it. */
final class Calls {
    /** So many can only come from a client that does not tell of the end of its calls. */
    private static final int MAX_CALLS = 100_000;
    /** Spring gives a list 30 s to arrive. A call that takes longer to choose has failed without a word. */
    private static final long MAX_CHOOSING_NANOS = TimeUnit.SECONDS.toNanos(30);

    private final Map<Object, Long> choosingSince = new IdentityHashMap<>();
    private final Map<Object, InetSocketAddress> sent = new IdentityHashMap<>();
    private boolean lostCount;

    static InetSocketAddress address(String host, int port) {
        String bare = host == null ? "" : host.startsWith("[") ? host.substring(1, host.length() - 1) : host;
        return InetSocketAddress.createUnresolved(bare, Math.max(0, port));
    }

    /** Notes that a call is about to read the list. */
    synchronized void choosing(Object call) {
        if (choosingSince.size() >= MAX_CALLS) {
            forgetFailedChoices();
        }
        sent.remove(call);
        choosingSince.put(call, System.nanoTime());
    }

    synchronized void chose(Object call) {
        choosingSince.remove(call);
    }

    synchronized void sent(Object call, String host, int port) {
        if (sent.size() >= MAX_CALLS) {
            lostCount = true;
            sent.clear();
        }
        choosingSince.remove(call);
        sent.put(call, address(host, port));
    }

    synchronized void ended(Object call) {
        choosingSince.remove(call);
        sent.remove(call);
    }

    /**
     * Returns where the calls are, or nothing while one may yet choose from an earlier list.
     *
     * @param listSeen a System.nanoTime() by which the present list had arrived
     */
    synchronized Optional<Set<InetSocketAddress>> addresses(long listSeen) {
        forgetFailedChoices();
        if (lostCount || choosingSince.values().stream().anyMatch(since -> since - listSeen <= 0)) {
            return Optional.empty();
        }
        return Optional.of(new HashSet<>(sent.values()));
    }

    private void forgetFailedChoices() {
        long now = System.nanoTime();
        choosingSince.values().removeIf(since -> now - since > MAX_CHOOSING_NANOS);
    }
}
