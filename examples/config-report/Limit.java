import com.alibaba.nacos.api.NacosFactory;
import com.alibaba.nacos.api.config.ConfigService;
import com.alibaba.nacos.api.config.listener.AbstractListener;
import com.alibaba.nacos.api.utils.NetUtils;
import com.alibaba.nacos.client.utils.AppNameUtils;
import com.alibaba.nacos.common.utils.JacksonUtils;
import com.alibaba.nacos.common.utils.MD5Utils;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.Map;
import java.util.Properties;

/** Runs with the number in the config "limit", and tells Rollcall whether it took each version. */
public final class Limit extends AbstractListener {
    private static final String DATA_ID = "limit";
    private static final String GROUP = "DEFAULT_GROUP";
    private static final String ZONE = "a";
    private static final int ATTEMPTS = 10;

    private final HttpClient http = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private final String server;

    private Limit(String server) {
        this.server = server;
    }

    public static void main(String[] args) throws Exception {
        String server = args.length > 0 ? args[0] : "127.0.0.1:8848";
        Properties settings = new Properties();
        settings.setProperty("serverAddr", server);
        settings.setProperty("nacos.app.conn.labels", "zone=" + ZONE);
        ConfigService configs = NacosFactory.createConfigService(settings);

        Limit limit = new Limit(server);
        synchronized (limit) { // A change must not overtake the first value.
            limit.receiveConfigInfo(configs.getConfigAndSignListener(DATA_ID, GROUP, 30_000, limit));
        }
        Thread.currentThread().join();
    }

    @Override
    public synchronized void receiveConfigInfo(String content) {
        if (content == null) {
            return;
        }
        try {
            System.out.println("the limit is now " + Integer.parseInt(content.trim()));
            report(content, "applied", "");
        } catch (NumberFormatException e) {
            report(content, "rejected", "the limit is not a number");
        }
    }

    /** The address, application and labels are the ones that the SDK gives its connection. */
    private void report(String content, String outcome, String error) {
        String body = JacksonUtils.toJson(Map.of(
                "ip", NetUtils.localIP(),
                "app", AppNameUtils.getAppName(),
                "labels", Map.of("zone", ZONE),
                "md5", MD5Utils.md5Hex(content, "UTF-8"),
                "outcome", outcome,
                "error", error));
        HttpRequest request = HttpRequest.newBuilder(
                        URI.create("http://" + server + "/api/v1/config/report?group=" + GROUP + "&dataId=" + DATA_ID))
                .header("Content-Type", "application/json")
                .timeout(Duration.ofSeconds(15))
                .POST(HttpRequest.BodyPublishers.ofString(body))
                .build();
        try {
            for (int attempt = 0; attempt < ATTEMPTS && !send(request); attempt++) {
                Thread.sleep(1000);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    /** Returns false if it is worth trying again, as during an election. */
    private boolean send(HttpRequest request) throws InterruptedException {
        try {
            HttpResponse<String> response = http.send(request, HttpResponse.BodyHandlers.ofString());
            if (response.statusCode() != 204) {
                System.err.println("the report was refused: " + response.body());
            }
            return response.statusCode() != 503;
        } catch (IOException e) {
            System.err.println("the report did not arrive: " + e);
            return false;
        }
    }
}
