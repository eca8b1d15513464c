package io.github.rollcall;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.alibaba.nacos.api.PropertyKeyConst;
import com.alibaba.nacos.common.tls.SelfHostnameVerifier;
import com.alibaba.nacos.common.tls.TlsHelper;
import com.alibaba.nacos.common.tls.TlsSystemConfig;
import com.alibaba.nacos.common.utils.IoUtils;
import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.URL;
import java.security.GeneralSecurityException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import javax.net.ssl.HostnameVerifier;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLSocketFactory;

/** Finds the servers, and connects to them, as the Nacos SDK does for its login. */
final class ServerList {
    private static final Duration CONNECT = Duration.ofSeconds(1);
    private static final Duration REFRESH = Duration.ofSeconds(30);
    private static final HostnameVerifier VERIFIER = new SelfHostnameVerifier(HttpsURLConnection.getDefaultHostnameVerifier());
    /** There is only one, since the JDK reuses a connection only for the same factory. */
    private static SSLSocketFactory tls;

    /** The URL of an address server, or null if the list is fixed. */
    private final String endpoint;
    private List<String> servers;
    private long refreshAt = System.nanoTime();

    ServerList(Properties nacos) {
        String host = nacos.getProperty(PropertyKeyConst.ENDPOINT, "");
        endpoint = host.isEmpty() ? null : "http://" + host + ":" + nacos.getProperty(PropertyKeyConst.ENDPOINT_PORT, "8080")
                + "/nacos/serverlist";
        servers = parse(endpoint == null ? nacos.getProperty(PropertyKeyConst.SERVER_ADDR, "") : "");
    }

    /** Returns each server as scheme://host:port. */
    synchronized List<String> get() throws IOException {
        if (endpoint != null && (servers.isEmpty() || System.nanoTime() - refreshAt >= 0)) {
            refreshAt = System.nanoTime() + REFRESH.toNanos();
            try (InputStream in = open(endpoint, CONNECT).getInputStream()) {
                servers = parse(IoUtils.toString(in, UTF_8.name()));
            }
        }
        return servers;
    }

    static List<String> parse(String addresses) {
        List<String> urls = new ArrayList<>();
        for (String address : addresses.split("[,;\\s]+")) {
            if (address.isEmpty()) {
                continue;
            }
            String url = address.contains("://") ? address : (TlsSystemConfig.tlsEnable ? "https://" : "http://") + address;
            String origin = url.replaceFirst("(://[^/]*).*", "$1");
            urls.add(origin.matches(".*:\\d+") ? origin : origin + ":" + System.getProperty("nacos.server.port", "8848"));
        }
        return urls;
    }

    static HttpURLConnection open(String url, Duration timeout) throws IOException {
        HttpURLConnection http = (HttpURLConnection) new URL(url).openConnection();
        http.setInstanceFollowRedirects(false);
        http.setConnectTimeout((int) CONNECT.toMillis());
        http.setReadTimeout((int) Math.max(1, timeout.toMillis()));
        if (TlsSystemConfig.tlsEnable && http instanceof HttpsURLConnection) {
            ((HttpsURLConnection) http).setSSLSocketFactory(tls());
            ((HttpsURLConnection) http).setHostnameVerifier(VERIFIER);
        }
        return http;
    }

    private static synchronized SSLSocketFactory tls() throws IOException {
        if (tls == null) {
            try {
                tls = TlsHelper.buildSslContext(true).getSocketFactory();
            } catch (GeneralSecurityException e) {
                throw new IOException("cannot set up TLS", e);
            }
        }
        return tls;
    }
}
