package io.github.rollcall.config;

import com.alibaba.nacos.api.config.listener.AbstractListener;
import com.alibaba.nacos.api.exception.NacosException;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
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
    private volatile boolean closed;
    /** What the handler has dealt with. Only the follower's thread uses it. */
    private Map<ConfigKey, ConfigVersion> handled = Collections.emptyMap();

    public ConfigFollower(ConfigReader reader, Handler handler) {
        this.reader = reader;
        this.handler = handler;
        thread.setDaemon(true);
    }

    /** Follows one more config, of which the caller has read that version. */
    public void add(ConfigKey key, ConfigVersion known) {
        watches.computeIfAbsent(key, k -> new Watch(k, known));
        cues.release();
    }

    public void start() {
        thread.start();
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
            watches.forEach((key, watch) -> before.put(key, watch.seen));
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
        try {
            while (!closed) {
                cues.drainPermits();
                boolean settled = round();
                cues.tryAcquire(settled ? RECHECK_SECONDS : retry, TimeUnit.SECONDS);
                retry = settled ? RETRY_SECONDS : Math.min(2 * retry, LONGEST_RETRY_SECONDS);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    /** Returns false if another round must follow without a cue. */
    private boolean round() {
        boolean settled = false;
        try {
            try {
                settled = hand(collect());
            } catch (NacosException e) {
                LOG.debug("Cannot read the configs", e);
                handFailoverFiles();
            }
        } catch (NacosException | RuntimeException | LinkageError e) {
            LOG.warn("Cannot follow the configs {}", watches.keySet(), e);
        }
        // The first verdicts go out before the listeners begin, so the server never takes this for a client that gives none.
        for (Watch watch : watches.values()) {
            settled &= watch.listen();
        }
        return settled;
    }

    private boolean hand(Map<ConfigKey, ConfigVersion> served) {
        if (closed || served.equals(handled)) {
            return true;
        }
        handled = Collections.emptyMap();
        if (handler.handle(served)) {
            handled = served;
        }
        return !handled.isEmpty();
    }

    /** A failover file is how an operator changes a config while the server is away. */
    private void handFailoverFiles() throws NacosException {
        Map<ConfigKey, ConfigVersion> served = new LinkedHashMap<>();
        boolean found = false;
        for (Watch watch : watches.values()) {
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
