package example;

import org.apache.dubbo.config.ReferenceConfig;
import org.apache.dubbo.rpc.RpcException;

/** Calls the Greeter every second and prints what comes of it. */
public final class Consumer {
    private Consumer() {}

    public static void main(String[] args) throws InterruptedException {
        // By default a consumer looks in both ways, which would hide which one found the provider.
        System.setProperty("dubbo.application.service-discovery.migration",
                Setup.MODE.equals("interface") ? "FORCE_INTERFACE" : "FORCE_APPLICATION");

        ReferenceConfig<Greeter> reference = new ReferenceConfig<>();
        reference.setInterface(Greeter.class);
        reference.setCheck(false); // The provider may start later.
        Setup.application("visitor").reference(reference).start();

        while (true) {
            try {
                System.out.println(reference.get().greet());
            } catch (RpcException e) {
                System.out.println(e.getMessage().contains("No provider") ? "No provider" : e.getMessage());
            }
            Thread.sleep(1000);
        }
    }
}
