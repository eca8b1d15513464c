package io.github.rollcall.spring.config;

import com.alibaba.cloud.nacos.configdata.NacosConfigDataResource;
import io.github.rollcall.config.ConfigKey;
import java.lang.reflect.Method;
import org.springframework.boot.context.config.ConfigData;
import org.springframework.boot.context.config.ConfigDataLoader;
import org.springframework.boot.context.config.ConfigDataLoaderContext;
import org.springframework.boot.context.config.ConfigDataResource;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** Installs the interceptor for spring.config.import. It loads nothing: Boot asks every loader before it lets one load. */
public final class ImportHook implements ConfigDataLoader<ConfigDataResource> {
    @Override
    public boolean isLoadable(ConfigDataLoaderContext context, ConfigDataResource resource) {
        if (resource.getClass().getName().equals("com.alibaba.cloud.nacos.configdata.NacosConfigDataResource")) {
            Alibaba.intercept(binder(context), resource);
        }
        return false;
    }

    @Override
    public ConfigData load(ConfigDataLoaderContext context, ConfigDataResource resource) {
        throw new UnsupportedOperationException();
    }

    /** Boot 4 moved the bootstrap context to another package. */
    private static Binder binder(ConfigDataLoaderContext context) {
        Method getter = ClassUtils.getMethod(ConfigDataLoaderContext.class, "getBootstrapContext");
        Method get = ClassUtils.getMethod(getter.getReturnType(), "get", Class.class);
        return (Binder) ReflectionUtils.invokeMethod(get, ReflectionUtils.invokeMethod(getter, context), Binder.class);
    }

    /** A class of its own, since an application may lack Alibaba's config starter. */
    private static final class Alibaba {
        static void intercept(Binder binder, ConfigDataResource resource) {
            NacosConfigDataResource nacos = (NacosConfigDataResource) resource;
            ConfigInterceptor interceptor = ConfigInterceptor.install(nacos.getProperties(), new ConfigSettings(binder));
            if (interceptor != null) {
                NacosConfigDataResource.NacosItemConfig config = nacos.getConfig();
                interceptor.expectImport(new ConfigKey(config.getDataId(), config.getGroup()), config.getSuffix());
            }
        }
    }
}
