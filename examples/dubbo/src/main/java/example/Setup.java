package example;

import org.apache.dubbo.config.ApplicationConfig;
import org.apache.dubbo.config.ConfigCenterConfig;
import org.apache.dubbo.config.MetadataReportConfig;
import org.apache.dubbo.config.RegistryConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;

/** What the provider and the consumer have in common. */
final class Setup {
    /** "instance" registers the application, "interface" each of its interfaces. */
    static final String MODE = System.getProperty("mode", "instance");

    private Setup() {}

    /** Makes Rollcall the registry, the config centre and the metadata centre. */
    static DubboBootstrap application(String name) {
        String address = "nacos://" + System.getProperty("rollcall", "127.0.0.1:8848");

        ApplicationConfig application = new ApplicationConfig(name);
        application.setRegisterMode(MODE);
        application.setMetadataType("remote");
        application.setQosEnable(false);
        application.setLogger("slf4j");

        ConfigCenterConfig configCenter = new ConfigCenterConfig();
        configCenter.setAddress(address);

        return DubboBootstrap.getInstance()
                .application(application)
                .registry(new RegistryConfig(address))
                .configCenter(configCenter)
                .metadataReport(new MetadataReportConfig(address));
    }
}
