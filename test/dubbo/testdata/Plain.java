import com.alibaba.nacos.api.NacosFactory;
import com.alibaba.nacos.api.naming.NamingService;
import com.alibaba.nacos.api.naming.pojo.Instance;
import io.github.rollcall.Drain;
import io.github.rollcall.Identity;
import java.util.Map;
import java.util.Properties;

/** A provider on the bare SDK. Its arguments are the server and its own IP. */
public final class Plain {
    private Plain() {
    }

    public static void main(String[] args) throws Exception {
        Identity.declare("plain", Map.of("version", "2"));
        Properties nacos = new Properties();
        nacos.setProperty("serverAddr", args[0]);
        NamingService naming = NacosFactory.createNamingService(nacos);
        Instance instance = new Instance();
        instance.setIp(args[1]);
        instance.setPort(8080);
        Drain.atShutdown(nacos, naming, "orders", "DEFAULT_GROUP", instance, () -> System.out.println("stopped serving"));
        naming.registerInstance("orders", "DEFAULT_GROUP", instance);
        System.out.println("serving");
        Thread.currentThread().join();
    }
}
