package io.github.rollcall.config;

import com.fasterxml.jackson.databind.JsonNode;
import io.github.rollcall.Identity;
import io.github.rollcall.RollcallApi;
import io.github.rollcall.config.ConfigState.Outcome;
import java.io.IOException;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Tells Rollcall what became of each config. It works in the background, and keeps only the latest word on each. */
public final class ConfigReporter implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(ConfigReporter.class);
    private static final Duration TIMEOUT = Duration.ofSeconds(5);
    private static final Duration FLUSH = Duration.ofSeconds(3);
    private static final long LONGEST_RETRY_SECONDS = 8;
    /** The server forgets an override after three minutes. A refusal, or Nacos's lack of the API, may end as well. */
    private static final long SLOW_RETRY_SECONDS = 60;
    /** Reports are durable, but the cluster may have been restored from a backup. */
    private static final long REPEAT_SECONDS = 3600;

    private final RollcallApi api;
    private final String namespace;
    private final ScheduledThreadPoolExecutor sender = new ScheduledThreadPoolExecutor(1, task -> {
        Thread thread = new Thread(task, "rollcall-reports");
        thread.setDaemon(true);
        return thread;
    }, new ThreadPoolExecutor.DiscardPolicy());
    private final Map<ConfigKey, Report> reports = new HashMap<>();
    /** The last problem that was logged. Only the sender uses it. */
    private String problem;

    public ConfigReporter(RollcallApi api, String namespace) {
        this.api = api;
        this.namespace = namespace;
        sender.setRemoveOnCancelPolicy(true);
    }

    /** Returns at once. */
    public synchronized void report(ConfigState state) {
        Report report = reports.computeIfAbsent(state.key(), key -> new Report());
        if (state != report.state) {
            report.state = state;
            report.schedule(0);
        }
    }

    /** Waits until each report has been tried once, for a few seconds at most. */
    public void flush() {
        try {
            if (!sender.isShutdown()) {
                sender.submit(() -> { }).get(FLUSH.toMillis(), TimeUnit.MILLISECONDS);
            }
        } catch (ExecutionException | TimeoutException e) {
            LOG.debug("Reports are still under way", e);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    /** Asks which configs share a release with one. Nacos has no releases. */
    public Set<ConfigKey> releasedWith(ConfigKey key) throws IOException {
        try {
            RollcallApi.Answer answer = api.call("GET", "/config/released-with", query(key), null, TIMEOUT);
            if (!answer.ok()) {
                throw new IOException(answer.toString());
            }
            Set<ConfigKey> keys = new HashSet<>();
            for (JsonNode config : answer.body().path("configs")) {
                keys.add(new ConfigKey(config.path("dataId").asText(), config.path("group").asText()));
            }
            return keys;
        } catch (RollcallApi.NotRollcallException e) {
            return Collections.emptySet();
        }
    }

    private Map<String, String> query(ConfigKey key) {
        Map<String, String> query = new HashMap<>();
        query.put("namespace", namespace);
        query.put("group", key.group());
        query.put("dataId", key.dataId());
        return query;
    }

    private RollcallApi.Answer send(ConfigKey key, Outcome outcome, String md5, String error) throws IOException {
        Identity identity = Identity.current();
        Map<String, Object> body = new HashMap<>();
        body.put("ip", identity.ip());
        body.put("app", identity.app());
        body.put("labels", identity.labels());
        body.put("outcome", outcome.name().toLowerCase(Locale.ROOT));
        body.put("md5", md5);
        body.put("error", error);
        return api.call("POST", "/config/report", query(key), body, TIMEOUT);
    }

    private void note(String news) {
        if (!news.equals(problem)) {
            LOG.info("Verdicts on configs are not reported for now: {}", news);
        }
        problem = news;
    }

    @Override
    public void close() {
        sender.shutdownNow();
    }

    /** The reporter's lock guards state and next. Only the sender uses the rest. */
    private final class Report implements Runnable {
        private ConfigState state;
        private Future<?> next;
        /** The md5 that the server takes to be in force. */
        private String running = "";
        private long retry;

        void schedule(long seconds) {
            if (next != null) {
                next.cancel(false);
            }
            next = sender.schedule(this, seconds, TimeUnit.SECONDS);
        }

        @Override
        public void run() {
            ConfigState sent;
            synchronized (ConfigReporter.this) {
                sent = state;
            }
            long pause = attempt(sent);
            synchronized (ConfigReporter.this) {
                if (state == sent) {
                    schedule(pause);
                }
            }
        }

        /** Returns the seconds until the next attempt. */
        private long attempt(ConfigState sent) {
            try {
                String inForce = sent.runningMd5();
                boolean keptAnother = !inForce.isEmpty() && !inForce.equals(sent.servedMd5());
                if (sent.outcome() == Outcome.REJECTED && keptAnother && !inForce.equals(running)) {
                    send(sent.key(), Outcome.APPLIED, inForce, ""); // That is the only way to say which version stays.
                }
                RollcallApi.Answer answer = send(sent.key(), sent.outcome(), sent.servedMd5(), sent.error());
                if (!answer.ok()) {
                    note("the server answers " + answer);
                    return SLOW_RETRY_SECONDS;
                }
                boolean overridden = sent.outcome() == Outcome.OVERRIDDEN;
                running = overridden ? "" : inForce;
                retry = 0;
                problem = null;
                return overridden ? SLOW_RETRY_SECONDS : REPEAT_SECONDS;
            } catch (RollcallApi.NotRollcallException e) {
                note("the server is not Rollcall");
                return SLOW_RETRY_SECONDS;
            } catch (IOException e) {
                note("no server answers");
                LOG.debug("Cannot report {}", sent, e);
                retry = Math.min(retry + 1, LONGEST_RETRY_SECONDS);
                return retry;
            }
        }
    }
}
