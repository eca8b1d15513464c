import com.alibaba.nacos.api.NacosFactory;
import com.alibaba.nacos.api.config.ConfigService;
import com.alibaba.nacos.api.config.listener.ConfigFuzzyWatchChangeEvent;
import com.alibaba.nacos.api.config.listener.AbstractListener;
import com.alibaba.nacos.api.lock.LockService;
import com.alibaba.nacos.api.naming.listener.FuzzyWatchChangeEvent;
import com.alibaba.nacos.client.lock.core.NLockFactory;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentSkipListSet;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;

/**
 * Drives what only the Java SDK has. Each line of input is a command, the name of a client and
 * arguments; each line of output is "ok" or "error" and the words of the result.
 */
public class Client {
    private static final String GROUP = "DEFAULT_GROUP";
    private static final Map<String, Client> CLIENTS = new HashMap<>();
    private static final ExecutorService THREADS = Executors.newCachedThreadPool();

    private final Properties properties = new Properties();
    /** What the client's listener has been told: the names that exist, or one content. */
    private final Set<String> seen = new ConcurrentSkipListSet<>();
    private ConfigService configs;
    private LockService locks;

    public static void main(String[] args) throws Exception {
        PrintStream answers = System.out;
        System.setOut(System.err);
        BufferedReader commands = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = commands.readLine()) != null; ) {
            List<String> words = List.of(line.split(" "));
            Client client = CLIENTS.computeIfAbsent(words.get(1), name -> new Client());
            try {
                answers.println("ok " + client.run(words.get(0), words.subList(2, words.size())));
            } catch (Exception e) {
                answers.println("error " + e.toString().replace('\n', ' '));
            }
        }
        System.exit(0);
    }

    private Object run(String command, List<String> args) throws Exception {
        switch (command) {
            case "set" -> args.forEach(pair -> properties.put(pair.split("=", 2)[0], pair.split("=", 2)[1]));
            case "listen" -> listen(args.get(0));
            case "cipher" -> {
                return AesCipher.install();
            }
            case "get" -> {
                return configs().getConfig(args.get(0), GROUP, 60_000);
            }
            case "publish" -> {
                return configs().publishConfig(args.get(0), GROUP, args.get(1));
            }
            case "watch-services" -> {
                return watchServices(args.get(0));
            }
            case "watch-configs" -> {
                return watchConfigs(args.get(0));
            }
            case "lock" -> {
                return lock(args.get(0), Long.parseLong(args.get(1)));
            }
            case "unlock" -> {
                return locks().unLock(NLockFactory.getLock(args.get(0)));
            }
            case "race" -> {
                return race(args.get(0), args.subList(1, args.size()));
            }
            case "seen" -> { }
            default -> throw new IllegalArgumentException(command);
        }
        return String.join(" ", seen);
    }

    private ConfigService configs() throws Exception {
        if (configs == null) {
            configs = NacosFactory.createConfigService(properties);
        }
        return configs;
    }

    private void listen(String dataId) throws Exception {
        configs().addListener(dataId, GROUP, new AbstractListener() {
            @Override
            public void receiveConfigInfo(String content) {
                seen.clear();
                seen.add(content);
            }
        });
    }

    private void note(String changedType, String name) {
        if (changedType.startsWith("ADD_")) {
            seen.add(name);
        } else {
            seen.remove(name);
        }
    }

    private String watchServices(String pattern) throws Exception {
        var watcher = new com.alibaba.nacos.api.naming.listener.AbstractFuzzyWatchEventWatcher() {
            @Override
            public void onEvent(FuzzyWatchChangeEvent event) {
                note(event.getChangeType(), event.getServiceName());
            }
        };
        var initial = NacosFactory.createNamingService(properties).fuzzyWatchWithServiceKeys(pattern, "*", watcher);
        return String.join(" ", initial.get(1, TimeUnit.MINUTES).getData());
    }

    private String watchConfigs(String pattern) throws Exception {
        var watcher = new com.alibaba.nacos.api.config.listener.AbstractFuzzyWatchEventWatcher() {
            @Override
            public void onEvent(ConfigFuzzyWatchChangeEvent event) {
                note(event.getChangedType(), event.getDataId());
            }
        };
        var initial = NacosFactory.createConfigService(properties).fuzzyWatchWithGroupKeys(pattern, "*", watcher);
        return String.join(" ", initial.get(1, TimeUnit.MINUTES));
    }

    private synchronized LockService locks() throws Exception {
        if (locks == null) {
            locks = NacosFactory.createLockService(properties);
        }
        return locks;
    }

    private boolean lock(String key, long millis) throws Exception {
        return locks().lock(NLockFactory.getLock(key, millis));
    }

    /** Has the named clients ask for one lock at once, and returns how many got it. */
    private static int race(String key, List<String> names) throws Exception {
        List<Callable<Boolean>> attempts = new ArrayList<>();
        names.forEach(name -> attempts.add(() -> CLIENTS.get(name).lock(key, TimeUnit.MINUTES.toMillis(10))));
        int winners = 0;
        for (Future<Boolean> attempt : THREADS.invokeAll(attempts)) {
            winners += attempt.get() ? 1 : 0;
        }
        return winners;
    }
}
