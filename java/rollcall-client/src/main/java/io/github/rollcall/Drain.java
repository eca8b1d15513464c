package io.github.rollcall;

import com.alibaba.nacos.api.PropertyKeyConst;
import com.alibaba.nacos.api.exception.NacosException;
import com.alibaba.nacos.api.naming.NamingService;
import com.alibaba.nacos.api.naming.pojo.Instance;
import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.StringJoiner;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A provider's drain at shutdown: {@link #prepare}, deregister, {@link #await}, and only then stop serving.
 * The server stores nothing of it, so the next process on the same address starts clean.
 */
public final class Drain {
    /** It leaves 10 s of Kubernetes's 30 s for the stop itself. */
    public static final Duration DEFAULT_TIMEOUT = Duration.ofSeconds(20);

    private static final Logger LOG = LoggerFactory.getLogger(Drain.class);
    /** How long one request asks the server to wait, and how much later its answer may come: a silent node takes 3 s. */
    private static final long ROUND_MILLIS = 3000;
    private static final long ANSWER_MILLIS = 5000;
    private static final long OVERTIME_MILLIS = 2000;
    private static final long RETRY_MILLIS = 200;
    private static final int UNPROVEN = 504;
    private static final int NAMED_CALLERS = 10;

    private final RollcallApi api;
    private final String namespace;
    private final long began = System.nanoTime();
    private final Duration timeout;
    private final List<Map<String, String>> instances = new ArrayList<>();

    /** Takes the properties of the NamingService. The timeout runs from now. */
    public Drain(Properties nacos, Duration timeout) {
        this.api = new RollcallApi(nacos);
        this.namespace = nacos.getProperty(PropertyKeyConst.NAMESPACE, "");
        this.timeout = timeout;
    }

    /** When the JVM ends, deregisters an ephemeral instance, waits until its callers have left, and then runs stop. */
    public static void atShutdown(Properties nacos, NamingService naming, String service, String group, Instance instance,
            Runnable stop) {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            try {
                Drain drain = new Drain(nacos, DEFAULT_TIMEOUT);
                drain.prepare(service, group, instance.getIp(), instance.getPort());
                naming.deregisterInstance(service, group, instance);
                drain.await();
            } catch (NacosException e) {
                LOG.warn("Stopping without a drain, since {} could not be deregistered: {}", service, e.toString());
            } finally {
                stop.run();
            }
        }, "rollcall-drain"));
    }

    /**
     * Looks up an instance while it is still registered.
     *
     * @param service its name, or "" for every service at the address
     * @return false if there will be no verdict to wait for: the registry is down, is Nacos, or refuses
     */
    public boolean prepare(String service, String group, String ip, int port) {
        try {
            RollcallApi.Answer answer = ask(query(namespace, group, service, ip, port), 0);
            if (!answer.ok() && answer.status() != UNPROVEN) {
                LOG.warn("Stopping without a drain: {}", answer);
                return false;
            }
            for (JsonNode pair : answer.body().path("drained")) {
                JsonNode key = pair.path("service");
                instances.add(query(key.path("namespace").asText(), key.path("group").asText(), key.path("name").asText(),
                        pair.path("addr").path("ip").asText(), port));
            }
            return true;
        } catch (IOException e) {
            LOG.info("Stopping without a drain: {}", e.getMessage());
            return false;
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return false;
        }
    }

    /** Returns true once no caller uses the prepared instances, or false at the timeout. It logs who was left. */
    public boolean await() {
        try {
            for (Map<String, String> instance : instances) {
                if (!await(instance)) {
                    return false;
                }
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return false;
        }
        if (!instances.isEmpty()) {
            LOG.info("Drained in {} ms: no caller uses this instance any more", spentMillis());
        }
        return true;
    }

    private boolean await(Map<String, String> instance) throws InterruptedException {
        while (true) {
            String problem;
            try {
                RollcallApi.Answer answer = ask(instance, Math.max(0, Math.min(leftMillis(), ROUND_MILLIS)));
                if (answer.body().path("proven").asBoolean()) {
                    return true;
                }
                problem = answer.status() == UNPROVEN ? laggards(answer.body().path("behind")) : failed(answer);
            } catch (IOException e) { // Callers may not have heard either, so it is best to serve on.
                problem = failed(e);
            }
            if (leftMillis() <= 0) {
                LOG.warn("Stopping after {} ms, though callers may still use {}: {}", spentMillis(), instance.get("service"),
                        problem);
                return false;
            }
        }
    }

    private static String failed(Object cause) throws InterruptedException {
        Thread.sleep(RETRY_MILLIS);
        return cause.toString();
    }

    private static String laggards(JsonNode behind) {
        StringJoiner all = new StringJoiner("; ");
        for (int i = 0; i < Math.min(behind.size(), NAMED_CALLERS); i++) {
            JsonNode laggard = behind.get(i);
            JsonNode client = laggard.path("client");
            String name = client.path("registers").asText(client.path("app").asText());
            String address = client.path("ip").asText(laggard.path("node").asText());
            all.add((name + " " + address).trim() + " (" + laggard.path("why").asText() + ")");
        }
        return all.toString();
    }

    private RollcallApi.Answer ask(Map<String, String> instance, long waitMillis) throws IOException, InterruptedException {
        instance.put("timeout", waitMillis + "ms");
        FutureTask<RollcallApi.Answer> call = new FutureTask<>(
                () -> api.call("GET", "/drain/departure", instance, null, Duration.ofMillis(waitMillis + ANSWER_MILLIS)));
        Thread thread = new Thread(call, "rollcall-drain-request");
        thread.setDaemon(true);
        thread.start();
        try { // Trying one frozen server after another must not outlast the timeout.
            return call.get(Math.max(0, leftMillis()) + OVERTIME_MILLIS, TimeUnit.MILLISECONDS);
        } catch (ExecutionException e) {
            throw new IOException(e.getCause().toString(), e);
        } catch (TimeoutException e) {
            throw new IOException("no server answers", e);
        }
    }

    private static Map<String, String> query(String namespace, String group, String service, String ip, int port) {
        Map<String, String> query = new HashMap<>();
        query.put("namespace", namespace.isEmpty() ? "public" : namespace);
        query.put("group", group);
        query.put("service", service);
        query.put("ip", ip);
        query.put("port", String.valueOf(port));
        return query;
    }

    /** The time since the drain began. */
    public long spentMillis() {
        return Duration.ofNanos(System.nanoTime() - began).toMillis();
    }

    private long leftMillis() {
        return timeout.toMillis() - spentMillis();
    }
}
