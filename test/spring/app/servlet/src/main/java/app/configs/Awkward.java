package app.configs;

import com.alibaba.cloud.nacos.annotation.NacosConfigListener;
import java.io.IOException;
import java.util.concurrent.CountDownLatch;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.CommandLineRunner;
import org.springframework.cloud.context.scope.refresh.RefreshScopeRefreshedEvent;
import org.springframework.context.ApplicationListener;
import org.springframework.context.annotation.Profile;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Habits of applications that get their changes all the same without the starter. */
@RestController
@Profile("awkward")
public class Awkward implements CommandLineRunner, ApplicationListener<RefreshScopeRefreshedEvent> {
    private final CountDownLatch started = new CountDownLatch(1);
    private volatile boolean broken;
    @Value("${awkward.port:0}")
    private int port;

    @Override
    public void run(String... args) throws InterruptedException {
        started.await();
    }

    @GetMapping("/configs/end-runner")
    void endRunner() {
        started.countDown();
    }

    @GetMapping("/configs/break-refreshes")
    void breakRefreshes() {
        broken = true;
    }

    @Override
    public void onApplicationEvent(RefreshScopeRefreshedEvent event) {
        if (broken) {
            Thread.currentThread().interrupt();
            Awkward.<RuntimeException>sneak(new IOException("the cache is away"));
        }
    }

    /** What Lombok's @SneakyThrows does. */
    @SuppressWarnings("unchecked")
    private static <T extends Throwable> void sneak(Throwable failure) throws T {
        throw (T) failure;
    }

    @NacosConfigListener(dataId = "banner.properties", group = "DEFAULT_GROUP", key = "login")
    public void logIn(String login) {
        throw new IllegalArgumentException("cannot log in with " + login);
    }
}
