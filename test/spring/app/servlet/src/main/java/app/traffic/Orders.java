package app.traffic;

import java.util.concurrent.CountDownLatch;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.CommandLineRunner;
import org.springframework.context.annotation.Profile;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** A provider. With app.slow-start its runner lasts until someone gets /finish-start. */
@RestController
@Profile("traffic")
public class Orders implements CommandLineRunner {
    private final CountDownLatch started = new CountDownLatch(1);
    @Value("${app.slow-start:false}")
    private boolean slowStart;
    @Value("${server.address}:${server.port}")
    private String address;

    @Override
    public void run(String... args) throws InterruptedException {
        if (slowStart) {
            started.await();
        }
    }

    @GetMapping("/finish-start")
    void finishStart() {
        started.countDown();
    }

    @GetMapping("/who")
    String who() {
        return address;
    }
}
