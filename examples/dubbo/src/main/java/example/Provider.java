package example;

import org.apache.dubbo.common.config.ConfigurationUtils;
import org.apache.dubbo.config.ProtocolConfig;
import org.apache.dubbo.config.ServiceConfig;
import org.apache.dubbo.rpc.model.ApplicationModel;

/** Offers a Greeter whose greeting comes from the config centre. */
public final class Provider implements Greeter {
    private static final String IP = System.getProperty("ip", "127.0.0.1");
    private static final int PORT = Integer.getInteger("port", 20880);

    @Override
    public String greet() {
        String greeting = ConfigurationUtils.getProperty(ApplicationModel.defaultModel(), "greeting", "Hello");
        return greeting + " from port " + PORT;
    }

    public static void main(String[] args) {
        ProtocolConfig protocol = new ProtocolConfig("dubbo", PORT);
        // Given a host that starts with "127.", Dubbo listens on every interface and registers the
        // machine's own address. The same address in IPv6 notation keeps the example on loopback.
        protocol.setHost("[::ffff:" + IP + "]");

        ServiceConfig<Greeter> service = new ServiceConfig<>();
        service.setInterface(Greeter.class);
        service.setRef(new Provider());

        Setup.application("greeter").protocol(protocol).service(service).start().await();
    }
}
