package io.github.rollcall;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class RollcallApiTest {
    private final List<HttpServer> servers = new CopyOnWriteArrayList<>();
    private final List<String> requests = new CopyOnWriteArrayList<>();

    @AfterEach
    void stop() {
        servers.forEach(server -> server.stop(0));
    }

    private String serve(int status, String type, String body) throws IOException {
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        server.createContext("/", http -> {
            requests.add(status + " " + http.getRequestURI() + " " + http.getRequestHeaders().getFirst("Authorization"));
            http.getResponseHeaders().set("Content-Type", type);
            http.sendResponseHeaders(status, 0);
            http.getResponseBody().write(body.getBytes(UTF_8));
            http.close();
        });
        server.start();
        servers.add(server);
        return "127.0.0.1:" + server.getAddress().getPort();
    }

    private static RollcallApi api(String... settings) {
        Properties nacos = new Properties();
        for (int i = 0; i < settings.length; i += 2) {
            nacos.setProperty(settings[i], settings[i + 1]);
        }
        return new RollcallApi(nacos);
    }

    private static RollcallApi.Answer call(RollcallApi api) throws IOException {
        return api.call("GET", "/drain", Collections.singletonMap("service", "a&b"), null, Duration.ofMinutes(1));
    }

    @Test
    void readsAddressesAsTheSdkDoes() {
        assertEquals(
                Arrays.asList("http://a:8848", "http://b:1", "https://c:2", "http://[::1]:8848", "http://[::1]:3"),
                ServerList.parse("a, b:1;https://c:2/nacos,[::1],[::1]:3\r\n"));
    }

    @Test
    void movesOnFromAServerThatCannotAnswerAndStaysWithOneThatCan() throws IOException {
        String both = serve(503, "application/problem+json", "{}") + "," + serve(200, "application/json", "{\"proven\":true}");
        RollcallApi api = api("serverAddr", both, "username", "ann", "password", "pw");

        assertEquals("true", call(api).body().path("proven").asText());
        call(api);

        String request = " /api/v1/drain?service=a%26b Basic YW5uOnB3";
        assertEquals(Arrays.asList(503 + request, 200 + request, 200 + request), requests);
    }

    @Test
    void tellsNacosFromARefusal() throws IOException {
        RollcallApi nacos = api("serverAddr", serve(404, "text/html", "<html>"));
        assertThrows(RollcallApi.NotRollcallException.class, () -> call(nacos));

        RollcallApi rollcall = api("serverAddr", serve(404, "application/problem+json", "{\"detail\":\"nothing is drained\"}"));
        assertEquals("404 nothing is drained", call(rollcall).toString());
    }

    @Test
    void asksTheAddressServer() throws IOException {
        String[] endpoint = serve(200, "text/plain", serve(200, "application/json", "{}") + "\n").split(":");

        assertEquals(200, call(api("endpoint", endpoint[0], "endpointPort", endpoint[1])).status());
    }
}
