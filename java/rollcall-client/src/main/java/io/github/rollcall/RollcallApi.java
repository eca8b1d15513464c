package io.github.rollcall;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.alibaba.nacos.api.PropertyKeyConst;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.URLEncoder;
import java.time.Duration;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.StringJoiner;

/** Calls Rollcall's own API, at the addresses and with the login that the application gave the Nacos SDK. */
public final class RollcallApi {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final int UNAVAILABLE = 503;

    private final ServerList servers;
    private final String authorization;
    /** The server that answered last, which is asked first. */
    private volatile int preferred;

    /** Takes the properties that the SDK's NacosFactory takes. It opens no connection yet. */
    public RollcallApi(Properties nacos) {
        servers = new ServerList(nacos);
        String user = nacos.getProperty(PropertyKeyConst.USERNAME, "");
        String login = user + ":" + nacos.getProperty(PropertyKeyConst.PASSWORD, "");
        authorization = user.isEmpty() ? null : "Basic " + Base64.getEncoder().encodeToString(login.getBytes(UTF_8));
    }

    /**
     * Asks one server after another until one answers as Rollcall, be it with a refusal. So the request must be safe to repeat.
     *
     * @param path what follows /api/v1, such as "/drain"
     * @param body what to send as JSON, or null
     * @param timeout how long to wait for each server's answer
     * @throws NotRollcallException if the servers are something else, such as Nacos
     * @throws IOException if none is able to answer
     */
    public Answer call(String method, String path, Map<String, String> query, Object body, Duration timeout) throws IOException {
        String target = "/api/v1" + path + encode(query);
        byte[] content = body == null ? null : JSON.writeValueAsBytes(body);
        List<String> all = servers.get();
        IOException failure = null;
        for (int first = preferred, i = 0; i < all.size(); i++) {
            int index = (first + i) % all.size();
            try {
                Answer answer = send(method, all.get(index), target, content, timeout);
                preferred = index;
                return answer;
            } catch (IOException e) {
                failure = failure instanceof NotRollcallException ? failure : e;
            }
        }
        throw failure == null ? new IOException("no server address is set") : failure;
    }

    private Answer send(String method, String server, String target, byte[] content, Duration timeout) throws IOException {
        HttpURLConnection http = ServerList.open(server + target, timeout);
        http.setRequestMethod(method);
        http.setRequestProperty("Accept", "application/json");
        if (authorization != null) {
            http.setRequestProperty("Authorization", authorization);
        }
        if (content != null) {
            http.setRequestProperty("Content-Type", "application/json");
            http.setDoOutput(true);
            try (OutputStream out = http.getOutputStream()) {
                out.write(content);
            }
        }
        int status = http.getResponseCode();
        String type = String.valueOf(http.getContentType());
        try (InputStream in = status < HttpURLConnection.HTTP_BAD_REQUEST ? http.getInputStream() : http.getErrorStream()) {
            if (status == HttpURLConnection.HTTP_NO_CONTENT) {
                return new Answer(status, JSON.createObjectNode());
            } else if (status == HttpURLConnection.HTTP_NOT_FOUND && !type.startsWith("application/problem+json")) {
                throw new NotRollcallException(server);
            } else if (status == UNAVAILABLE || in == null || !type.contains("json")) {
                throw new IOException(server + " answers with status " + status);
            }
            return new Answer(status, JSON.readTree(in));
        }
    }

    private static String encode(Map<String, String> query) throws IOException {
        StringJoiner text = new StringJoiner("&", "?", "").setEmptyValue("");
        for (Map.Entry<String, String> parameter : query.entrySet()) {
            text.add(parameter.getKey() + "=" + URLEncoder.encode(parameter.getValue(), UTF_8.name()));
        }
        return text.toString();
    }

    /** What Rollcall answered. */
    public static final class Answer {
        private final int status;
        private final JsonNode body;

        Answer(int status, JsonNode body) {
            this.status = status;
            this.body = body;
        }

        public int status() {
            return status;
        }

        public boolean ok() {
            return status < HttpURLConnection.HTTP_MULT_CHOICE;
        }

        public JsonNode body() {
            return body;
        }

        /** The status, and the reason that a refusal gives. */
        @Override
        public String toString() {
            return (status + " " + body.path("detail").asText()).trim();
        }
    }

    /** The server does not have the route: it is Nacos, or an older Rollcall. */
    public static final class NotRollcallException extends IOException {
        private static final long serialVersionUID = 1;

        NotRollcallException(String server) {
            super(server + " does not have Rollcall's API");
        }
    }
}
