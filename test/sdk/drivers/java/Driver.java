import com.alibaba.nacos.api.NacosFactory;
import com.alibaba.nacos.api.config.ConfigService;
import com.alibaba.nacos.api.config.listener.AbstractListener;
import com.alibaba.nacos.api.exception.NacosException;
import com.alibaba.nacos.api.naming.NamingService;
import com.alibaba.nacos.api.naming.listener.NamingEvent;
import com.alibaba.nacos.api.naming.pojo.Instance;
import java.io.PrintStream;
import java.util.Objects;
import java.util.Properties;
import java.util.Scanner;
import java.util.stream.Collectors;

/** Drives the official Java SDK, 1.4 to 3.x. The protocol is in ../protocol/protocol.go. */
public final class Driver {
    private static final String GROUP = "DEFAULT_GROUP";
    private static final long TIMEOUT_MS = 10_000;
    private static final PrintStream OUT = System.out;

    private final ConfigService configs;
    private final NamingService naming;

    private Driver(Properties settings) throws NacosException {
        configs = NacosFactory.createConfigService(settings);
        naming = NacosFactory.createNamingService(settings);
    }

    public static void main(String[] args) throws NacosException {
        System.setOut(System.err);
        Driver driver = new Driver(settings());
        OUT.println("ready");
        Scanner lines = new Scanner(System.in);
        while (lines.hasNextLine()) {
            try {
                OUT.println("ok " + driver.run(lines.nextLine().split(" ")));
            } catch (NacosException | RuntimeException e) {
                OUT.println("error " + e.toString().replace('\n', ' '));
            }
        }
        System.exit(0);
    }

    private static Properties settings() {
        System.setProperty("JM.SNAPSHOT.PATH", ".");
        System.setProperty("JM.LOG.PATH", ".");
        // What the SDK says its address is. Version 1.4 asks for UDP pushes there.
        System.setProperty("com.alibaba.nacos.client.local.ip", "127.0.0.1");
        System.setProperty("com.alibaba.nacos.client.naming.local.ip", "127.0.0.1");

        Properties settings = new Properties();
        settings.setProperty("serverAddr", System.getenv("DRIVER_SERVERS"));
        settings.setProperty("username", System.getenv("DRIVER_USERNAME"));
        settings.setProperty("password", System.getenv("DRIVER_PASSWORD"));
        String tag = System.getenv("DRIVER_TAG");
        if (!tag.isEmpty()) {
            settings.setProperty("nacos.app.conn.labels", "Vipserver-Tag=" + tag);
        }
        String ca = System.getenv("DRIVER_CA");
        if (!ca.isEmpty()) {
            // HTTP, which carries the login, and gRPC are set up apart.
            settings.setProperty("serverAddr", System.getenv("DRIVER_SERVERS").replaceAll("[^,]+", "https://$0"));
            System.setProperty("tls.enable", "true");
            System.setProperty("tls.client.authServer", "true");
            System.setProperty("tls.client.trustCertPath", ca);
            settings.setProperty("nacos.remote.client.rpc.tls.enable", "true");
            settings.setProperty("nacos.remote.client.rpc.tls.trustCollectionChainPath", "file:" + ca);
        }
        return settings;
    }

    private String run(String[] words) throws NacosException {
        String name = words[1];
        switch (words[0]) {
            case "publish" -> {
                if (!configs.publishConfig(name, GROUP, words[2])) {
                    throw new IllegalStateException("the SDK returned false");
                }
            }
            case "get" -> {
                return Objects.toString(configs.getConfig(name, GROUP, TIMEOUT_MS), "");
            }
            case "listen" -> listen(name);
            case "register" -> naming.registerInstance(name, words[2], Integer.parseInt(words[3]));
            case "deregister" -> naming.deregisterInstance(name, words[2], Integer.parseInt(words[3]));
            case "subscribe" -> subscribe(name);
            default -> throw new IllegalArgumentException("unknown command " + words[0]);
        }
        return "";
    }

    private void listen(String dataId) throws NacosException {
        configs.addListener(dataId, GROUP, new AbstractListener() {
            @Override
            public void receiveConfigInfo(String content) {
                OUT.println("config " + dataId + " " + Objects.toString(content, ""));
            }
        });
    }

    private void subscribe(String service) throws NacosException {
        naming.subscribe(service, event -> {
            String addrs = ((NamingEvent) event).getInstances().stream()
                    .filter(Instance::isHealthy)
                    .map(Instance::toInetAddr)
                    .collect(Collectors.joining(" "));
            OUT.println("instances " + service + " " + addrs);
        });
    }
}
