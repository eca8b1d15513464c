package io.github.rollcall.config;

import com.alibaba.nacos.api.config.listener.AbstractListener;
import com.alibaba.nacos.api.exception.NacosException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Follows some configs, and hands over what the server served of all of them at one moment.
 *
 * <p>The server changes the configs of a release in one step, but pushes them one by one. So a push is only a cue
 * to read all of them, until a whole pass finds nothing new. Each then had its content both before the pass and
 * in it, so all had theirs when it began. That needs no manifest, and holds for a promotion or an abort too.
 */
public final class ConfigFollower implements AutoCloseable {
    /** Takes the versions, on the follower's thread. */
    public interface Handler {
        /** Returns false to be called again even if nothing has changed by then. */
        boolean handle(Map<ConfigKey, ConfigVersion> served);
    }

    private static final Logger LOG = LoggerFactory.getLogger(ConfigFollower.class);
    private static final long RETRY_SECONDS = 1;
    private static final long LONGEST_RETRY_SECONDS = 8;
    /** As often as the SDK compares everything with the server. */
    private static final long RECHECK_SECONDS = 300;

    private final ConfigReader reader;
    private final Handler handler;
    private final Map<ConfigKey, Watch> watches = new ConcurrentHashMap<>();
    private final Semaphore cues = new Semaphore(0);
    private final Thread thread = new Thread(this::run, "rollcall-configs");
    private final AtomicBoolean again = new AtomicBoolean();
    private volatile boolean closed;
    /** What the handler was last given, and whether it must have that again. Only the follower's thread uses them. */
    private Map<ConfigKey, ConfigVersion> handled = Collections.emptyMap();
    private boolean stale;

    public ConfigFollower(ConfigReader reader, Handler handler) {
        this.reader = reader;
        this.handler = handler;
        thread.setDaemon(true);
    }

    /** Follows more configs, of which the caller has read those versions, and has the handler called. */
    public synchronized void add(Map<ConfigKey, ConfigVersion> known) {
        known.forEach((key, version) -> watches.putIfAbsent(key, new Watch(key, version)));
        again.set(true);
        cues.release();
    }

    /** A second call does nothing. */
    public synchronized void start() {
        if (thread.getState() == Thread.State.NEW) {
            thread.start();
        }
    }

    /** It has all the configs that were added together, or none of them. */
    private synchronized List<Watch> watches() {
        return new ArrayList<>(watches.values());
    }

    /** Whether news has come of something else than these versions, so that the handler may as well give them up. */
    public boolean superseded(Map<ConfigKey, ConfigVersion> served) {
        return cues.availablePermits() > 0
                && served.entrySet().stream().anyMatch(e -> !watches.get(e.getKey()).seen.equals(e.getValue().text()));
    }

    /** Returns what is served of all the configs at one moment. */
    Map<ConfigKey, ConfigVersion> collect() throws NacosException {
        Map<ConfigKey, ConfigVersion> served = new LinkedHashMap<>();
        for (boolean news = true; news && !closed; ) {
            Map<ConfigKey, String> before = new LinkedHashMap<>();
            watches().forEach(watch -> before.put(watch.key, watch.seen));
            news = false;
            for (Map.Entry<ConfigKey, String> entry : before.entrySet()) {
                ConfigVersion version = watches.get(entry.getKey()).read();
                served.put(entry.getKey(), version);
                news |= before.size() > 1 && !version.text().equals(entry.getValue());
            }
        }
        return served;
    }

    private void run() {
        long retry = RETRY_SECONDS;
        while (!closed) {
            cues.drainPermits();
            boolean settled = round();
            try {
                cues.tryAcquire(settled ? RECHECK_SECONDS : retry, TimeUnit.SECONDS);
            } catch (InterruptedException e) { // The application's code runs on this thread, and only close may end it.
                LOG.debug("Ignoring an interrupt", e);
            }
            retry = settled ? RETRY_SECONDS : Math.min(2 * retry, LONGEST_RETRY_SECONDS);
        }
    }

    /** Returns false if another round must follow without a cue. */
    private boolean round() {
        boolean settled = false;
        if (again.getAndSet(false)) {
            stale = true;
        }
        List<Watch> followed = watches();
        try {
            try {
                settled = hand(collect());
            } catch (NacosException e) {
                LOG.debug("Cannot read the configs", e);
                handFailoverFiles();
            }
        } catch (Throwable e) {
            LOG.warn("Cannot follow the configs {}", watches.keySet(), e);
        }
        // The first verdicts go out before the listeners begin, so the server never takes this for a client that gives none.
        for (Watch watch : followed) {
            settled &= watch.listen();
        }
        return settled;
    }

    private boolean hand(Map<ConfigKey, ConfigVersion> served) {
        if (closed || !stale && served.equals(handled)) {
            return true;
        }
        handled = served;
        stale = true; // In case it throws.
        stale = !handler.handle(served);
        return !stale;
    }

    /** A failover file is how an operator changes a config while the server is away. */
    private void handFailoverFiles() throws NacosException {
        Map<ConfigKey, ConfigVersion> served = new LinkedHashMap<>();
        boolean found = false;
        for (Watch watch : watches()) {
            ConfigVersion local = reader.failover(watch.key);
            found |= local != null;
            served.put(watch.key, local != null ? local : handled.getOrDefault(watch.key, watch.known));
        }
        if (found) {
            hand(served);
        }
    }

    @Override
    public void close() {
        closed = true;
        cues.release();
        watches.values().forEach(Watch::cancel);
    }

    private final class Watch extends AbstractListener {
        private final ConfigKey key;
        private final ConfigVersion known;
        /** The text that was last read or pushed. */
        private volatile String seen;
        /** The text that the SDK has, as far as it has told. It is null until the listener is added. */
        private volatile String pushed;

        Watch(ConfigKey key, ConfigVersion known) {
            this.key = key;
            this.known = known;
            seen = known.text();
        }

        @Override
        public void receiveConfigInfo(String text) {
            pushed = text == null ? "" : text;
            seen = pushed;
            cues.release();
        }

        ConfigVersion read() throws NacosException {
            ConfigVersion version;
            try {
                version = reader.read(key);
            } catch (NacosException e) {
                if (e.getErrCode() != NacosException.NO_RIGHT) {
                    throw e;
                }
                version = handled.getOrDefault(key, known); // One forbidden config must not stop the others.
            }
            seen = version.text();
            return version;
        }

        /**
         * Returns false while a change could go unnoticed: the SDK's idea of the content differs from ours,
         * and it would not tell of a return to its own.
         */
        synchronized boolean listen() {
            if (pushed != null || closed) {
                return seen.equals(pushed);
            }
            try {
                pushed = seen;
                reader.service().addListener(key.dataId(), key.group(), this);
            } catch (NacosException e) {
                pushed = null;
                LOG.warn("Cannot listen to {}", key, e);
            }
            return false;
        }

        synchronized void cancel() {
            if (pushed != null) {
                reader.service().removeListener(key.dataId(), key.group(), this);
            }
        }
    }
}
