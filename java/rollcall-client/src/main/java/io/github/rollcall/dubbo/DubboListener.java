package io.github.rollcall.dubbo;

import com.alibaba.nacos.api.PropertyKeyConst;
import io.github.rollcall.Drain;
import io.github.rollcall.Identity;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Properties;
import java.util.Set;
import org.apache.dubbo.common.URL;
import org.apache.dubbo.common.config.ConfigurationUtils;
import org.apache.dubbo.common.deploy.ApplicationDeployListener;
import org.apache.dubbo.registry.RegistryFactory;
import org.apache.dubbo.registry.client.metadata.ServiceInstanceMetadataUtils;
import org.apache.dubbo.rpc.model.ApplicationModel;
import org.apache.dubbo.rpc.model.ModuleModel;
import org.apache.dubbo.rpc.model.ProviderModel;
import org.apache.dubbo.rpc.model.ProviderModel.RegisterStatedURL;

/** Names a Dubbo application, and drains it before its ports close. Dubbo finds it on the class path, and logs what it throws. */
public final class DubboListener implements ApplicationDeployListener {
    /** Dubbo may then take 10 s of its own, and Kubernetes allows 30 s. */
    private static final String DEFAULT_SECONDS = "15";

    @Override
    public void onStarting(ApplicationModel app) {
        // Under Spring, the starter's settings decide.
        if (!enabled(app, "identity") || app.getModuleModels().stream().anyMatch(ModuleModel::isLifeCycleManagedExternally)) {
            return;
        }
        app.getApplicationConfigManager().getApplication().ifPresent(config -> Identity.declare(config.getName(),
                config.getVersion() == null ? Collections.emptyMap() : Collections.singletonMap("version", config.getVersion())));
    }

    @Override
    public void onStopping(ApplicationModel app) {
        if (!enabled(app, "provider")) {
            return;
        }
        String seconds = ConfigurationUtils.getProperty(app, "rollcall.provider.drain-seconds", DEFAULT_SECONDS);
        List<RegisterStatedURL> registered = registeredIn(app);
        List<Drain> drains = prepare(registered, Duration.ofSeconds(Long.parseLong(seconds)));
        if (drains.isEmpty()) {
            return;
        }
        // Dubbo would do this next, but offers no hook between that and closing its ports.
        RegistryFactory registries = app.getExtensionLoader(RegistryFactory.class).getAdaptiveExtension();
        for (RegisterStatedURL url : registered) {
            registries.getRegistry(url.getRegistryUrl()).unregister(url.getProviderUrl());
            url.setRegistered(false);
        }
        ServiceInstanceMetadataUtils.unregisterMetadataAndInstance(app);
        drains.forEach(Drain::await);
    }

    private static List<RegisterStatedURL> registeredIn(ApplicationModel app) {
        List<RegisterStatedURL> registered = new ArrayList<>();
        for (ModuleModel module : app.getModuleModels()) {
            for (ProviderModel provider : module.getServiceRepository().getExportedServices()) {
                provider.getStatedUrl().stream().filter(RegisterStatedURL::isRegistered).forEach(registered::add);
            }
        }
        return registered;
    }

    /** Returns a drain for each port at each registry that will give a verdict. */
    private static List<Drain> prepare(List<RegisterStatedURL> registered, Duration timeout) {
        List<Drain> drains = new ArrayList<>();
        Set<String> seen = new HashSet<>();
        for (RegisterStatedURL url : registered) {
            URL registry = url.getRegistryUrl();
            URL provider = url.getProviderUrl();
            Properties nacos = nacosProperties(registry);
            boolean isNacos = "nacos".equals(registry.getParameter("registry", registry.getProtocol()));
            if (isNacos && seen.add(nacos + provider.getAddress())) {
                Drain drain = new Drain(nacos, timeout);
                if (drain.prepare("", "", provider.getHost(), provider.getPort())) {
                    drains.add(drain);
                }
            }
        }
        return drains;
    }

    private static Properties nacosProperties(URL registry) {
        Properties nacos = new Properties();
        nacos.setProperty(PropertyKeyConst.SERVER_ADDR, registry.getAddress() + "," + registry.getParameter("backup", ""));
        for (String key : new String[] {PropertyKeyConst.NAMESPACE, PropertyKeyConst.USERNAME, PropertyKeyConst.PASSWORD}) {
            nacos.setProperty(key, registry.getParameter(key, ""));
        }
        if (registry.getUsername() != null && registry.getPassword() != null) {
            nacos.setProperty(PropertyKeyConst.USERNAME, registry.getUsername());
            nacos.setProperty(PropertyKeyConst.PASSWORD, registry.getPassword());
        }
        return nacos;
    }

    private static boolean enabled(ApplicationModel app, String part) {
        return !"false".equals(ConfigurationUtils.getProperty(app, "rollcall.enabled"))
                && !"false".equals(ConfigurationUtils.getProperty(app, "rollcall." + part + ".enabled"));
    }

    @Override
    public void onInitialize(ApplicationModel app) {
    }

    @Override
    public void onStarted(ApplicationModel app) {
    }

    @Override
    public void onStopped(ApplicationModel app) {
    }

    @Override
    public void onFailure(ApplicationModel app, Throwable cause) {
    }
}
