package io.github.rollcall.spring.config;

import com.alibaba.nacos.api.config.listener.Listener;
import com.alibaba.nacos.api.exception.NacosException;
import io.github.rollcall.config.ConfigFollower;
import io.github.rollcall.config.ConfigKey;
import io.github.rollcall.config.ConfigVersion;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.context.ConfigurableApplicationContext;

/** Decides, while the application runs, which versions come into force, and has the verdicts reported. */
final class ConfigSwitcher {
    private static final Logger LOG = LoggerFactory.getLogger(ConfigSwitcher.class);

    final Refresher refresher;

    private final ConfigurableApplicationContext context;
    private final ConfigInterceptor interceptor;
    private final RequestGate gate;
    private final ConfigFollower follower;
    private volatile boolean running;
    /** Only the follower's thread uses these. */
    private int reported;
    private boolean gaveWay;
    /** Changes that failed together, if the server has yet to say which of them may come into force apart. */
    private Map<LoadedConfig, ConfigVersion> unsplit;
    private List<Fault> unsplitFaults;

    ConfigSwitcher(ConfigurableApplicationContext context, ConfigInterceptor interceptor, RequestGate gate) {
        this.context = context;
        this.interceptor = interceptor;
        this.gate = gate;
        refresher = new Refresher(context, this::running);
        follower = new ConfigFollower(interceptor.reader, this::handle);
    }

    /** Takes one of Alibaba's listeners in place of the SDK, or returns false. */
    boolean adopt(LoadedConfig config, Listener listener) {
        if (!ConfigInterceptor.setsAnnotated(listener) && !(ConfigInterceptor.refreshes(listener) && refresher.available())) {
            return false;
        }
        config.listeners.add(listener);
        if (running || ConfigInterceptor.setsAnnotated(listener)) {
            follower.add(Collections.singletonMap(config.key, config.inForce()));
        }
        return true;
    }

    /** Annotations follow their configs from now on, as without the starter: a runner may never return. */
    void started() {
        follower.start();
    }

    /** Follows the configs of the environment too, all at once so that no release is split. */
    void ready() {
        running = true;
        follower.add(interceptor.configs().stream().filter(config -> !config.listeners.isEmpty())
                .collect(Collectors.toMap(config -> config.key, LoadedConfig::inForce)));
        follower.start();
    }

    boolean running() {
        return running;
    }

    void close() {
        follower.close();
    }

    /** A config with refresh off changes when someone asks for a refresh, and then it is tried too. */
    void reread(LoadedConfig config) throws NacosException {
        if (!running || refresher.onThisThread() || !config.listeners.isEmpty()) {
            return;
        }
        ConfigVersion served = interceptor.reader.readOrSnapshot(config.key);
        Map<LoadedConfig, ConfigVersion> change = Collections.singletonMap(config, served);
        List<Fault> faults = served.text().equals(config.inForce().text())
                ? Collections.emptyList() : new Trial(context, interceptor.configs(), change).run();
        if (faults.isEmpty()) {
            config.use(served);
            config.accept();
        } else {
            reject(change, faults);
        }
    }

    private boolean handle(Map<ConfigKey, ConfigVersion> served) {
        List<LoadedConfig> followed = interceptor.configs().stream().filter(config -> served.containsKey(config.key))
                .collect(Collectors.toList());
        Map<LoadedConfig, ConfigVersion> pending = new LinkedHashMap<>();
        for (LoadedConfig config : followed) {
            ConfigVersion version = served.get(config.key);
            if (version.text().equals(config.inForce().text())) {
                config.use(version);
            } else {
                pending.put(config, version);
            }
        }
        if (pending.equals(unsplit)) {
            split(pending, unsplitFaults);
        } else {
            unsplit = null;
            if (!pending.isEmpty() && !change(pending, served)) {
                return false;
            }
        }
        followed.stream().filter(config -> !pending.containsKey(config)).forEach(this::judgeInForce);
        if (running) {
            interceptor.lastGood.save(interceptor.configs());
        }
        followed.forEach(interceptor::report);
        if (followed.size() > reported) {
            interceptor.reporter.flush();
            reported = followed.size();
        }
        return unsplit == null;
    }

    /** The version in force is good, unless it is one that the application started with for want of a better. */
    private void judgeInForce(LoadedConfig config) {
        ConfigVersion version = config.inForce();
        boolean startedBad = !config.state().error().isEmpty() && config.state().servedMd5().equals(config.state().runningMd5());
        List<Fault> faults = startedBad
                ? new Trial(context, interceptor.configs(), Collections.singletonMap(config, version)).run()
                : Collections.emptyList();
        if (faults.isEmpty()) {
            config.accept();
        } else {
            config.reject(version, Trial.describe(faults));
        }
    }

    /** Returns false if it gave way to newer versions, which it never does twice in a row. */
    private boolean change(Map<LoadedConfig, ConfigVersion> pending, Map<ConfigKey, ConfigVersion> served) {
        Trial trial = new Trial(context, interceptor.configs(), pending);
        List<Fault> faults = trial.run();
        gaveWay = !gaveWay && faults.isEmpty() && follower.superseded(served);
        if (gaveWay) {
            return false;
        }
        if (faults.isEmpty()) {
            faults = apply(trial);
        }
        if (!faults.isEmpty()) {
            split(pending, faults);
        }
        return true;
    }

    /** A bad config must hold back those of its release, and no others. In doubt all wait, and it is asked again. */
    private void split(Map<LoadedConfig, ConfigVersion> pending, List<Fault> faults) {
        try {
            List<Map<LoadedConfig, ConfigVersion>> releases = byRelease(pending);
            unsplit = null;
            for (Map<LoadedConfig, ConfigVersion> release : releases) {
                reject(release, releases.size() == 1 ? faults : attempt(release));
            }
        } catch (IOException e) {
            if (unsplit == null) {
                LOG.warn("Cannot ask which configs belong to one release: {}", e.getMessage());
                reject(pending, faults);
            }
            unsplit = pending;
            unsplitFaults = faults;
        }
    }

    private List<Fault> attempt(Map<LoadedConfig, ConfigVersion> versions) {
        Trial trial = new Trial(context, interceptor.configs(), versions);
        List<Fault> faults = trial.run();
        return faults.isEmpty() ? apply(trial) : faults;
    }

    private List<Fault> apply(Trial trial) {
        List<Fault> faults = gate.betweenRequests(() -> refresher.apply(trial));
        if (faults.isEmpty()) {
            trial.to.keySet().forEach(LoadedConfig::accept);
            LOG.info("Applied {}", names(trial.to));
        }
        return faults;
    }

    private static void reject(Map<LoadedConfig, ConfigVersion> versions, List<Fault> faults) {
        if (!faults.isEmpty()) {
            String error = Trial.describe(faults) + (versions.size() > 1 ? " (tried together: " + names(versions) + ")" : "");
            versions.forEach((config, version) -> config.reject(version, error));
            LOG.error("Rejected {}: {}", names(versions), Trial.describe(faults));
        }
    }

    static String names(Map<LoadedConfig, ConfigVersion> versions) {
        return versions.keySet().stream().map(config -> config.key.dataId()).collect(Collectors.joining(", "));
    }

    /** Splits changes into those that may come into force apart. */
    private List<Map<LoadedConfig, ConfigVersion>> byRelease(Map<LoadedConfig, ConfigVersion> pending) throws IOException {
        if (pending.size() == 1) {
            return Collections.singletonList(pending);
        }
        List<Map<LoadedConfig, ConfigVersion>> releases = new ArrayList<>();
        for (LoadedConfig config : pending.keySet()) {
            Set<ConfigKey> peers = interceptor.reporter.releasedWith(config.key);
            Map<LoadedConfig, ConfigVersion> release = new LinkedHashMap<>();
            for (Map<LoadedConfig, ConfigVersion> other : new ArrayList<>(releases)) {
                if (other.keySet().stream().anyMatch(member -> peers.contains(member.key))) {
                    release.putAll(other);
                    releases.remove(other);
                }
            }
            release.put(config, pending.get(config));
            releases.add(release);
        }
        return releases;
    }
}
