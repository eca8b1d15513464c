package io.github.rollcall.spring.callers;

import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.TimeUnit;

/**
 * The calls to one service that are under way. Each is known by an object that stays the same throughout it, and has
 * ended once that is garbage: a reactive filter of the application's own does not tell of a cancelled call.
 */
final class Calls {
    /** So many can only come from a client that does not tell of the end of its calls. */
    private static final int MAX_CALLS = 100_000;
    /** Spring gives a list 30 s to arrive. A call that takes longer to choose has failed without a word. */
    private static final long MAX_CHOOSING_NANOS = TimeUnit.SECONDS.toNanos(30);

    private final Map<Key, Long> choosingSince = new HashMap<>();
    private final Map<Key, InetSocketAddress> sent = new HashMap<>();
    private final ReferenceQueue<Object> abandoned = new ReferenceQueue<>();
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
        choosingSince.put(begin(call), System.nanoTime());
    }

    synchronized void chose(Object call) {
        choosingSince.remove(new Key(call, null));
    }

    synchronized void sent(Object call, String host, int port) {
        Key key = begin(call);
        if (sent.size() >= MAX_CALLS) {
            lostCount = true;
            sent.clear();
        }
        sent.put(key, address(host, port));
    }

    synchronized void ended(Object call) {
        forget(new Key(call, null));
    }

    /**
     * Returns where the calls are, or nothing while one may yet choose from an earlier list.
     *
     * @param listSeen a System.nanoTime() by which the present list had arrived
     */
    synchronized Optional<Set<InetSocketAddress>> addresses(long listSeen) {
        forgetAbandoned();
        forgetFailedChoices();
        if (lostCount || choosingSince.values().stream().anyMatch(since -> since - listSeen <= 0)) {
            return Optional.empty();
        }
        return Optional.of(new HashSet<>(sent.values()));
    }

    /** Ends a call's last step, and returns the key for its next. */
    private Key begin(Object call) {
        forgetAbandoned();
        Key key = new Key(call, abandoned);
        forget(key);
        return key;
    }

    private void forget(Object key) {
        choosingSince.remove(key);
        sent.remove(key);
    }

    private void forgetAbandoned() {
        for (Object key = abandoned.poll(); key != null; key = abandoned.poll()) {
            forget(key);
        }
    }

    private void forgetFailedChoices() {
        long now = System.nanoTime();
        choosingSince.values().removeIf(since -> now - since > MAX_CHOOSING_NANOS);
    }

    /** It goes by identity, unlike a WeakHashMap: Spring's requests are equal if their contents are. */
    private static final class Key extends WeakReference<Object> {
        private final int hash;

        Key(Object call, ReferenceQueue<Object> queue) {
            super(call, queue);
            hash = System.identityHashCode(call);
        }

        @Override
        public boolean equals(Object other) {
            Object call = get();
            return other == this || call != null && other instanceof Key && ((Key) other).get() == call;
        }

        @Override
        public int hashCode() {
            return hash;
        }
    }
}
