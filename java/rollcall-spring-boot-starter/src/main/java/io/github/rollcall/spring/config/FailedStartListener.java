package io.github.rollcall.spring.config;

import org.slf4j.LoggerFactory;
import org.springframework.boot.context.event.ApplicationFailedEvent;
import org.springframework.context.ApplicationListener;
import org.springframework.util.ClassUtils;

/** Reports a version that kept the application from starting. It is no bean, since there may be no context. */
public final class FailedStartListener implements ApplicationListener<ApplicationFailedEvent> {
    @Override
    public void onApplicationEvent(ApplicationFailedEvent event) {
        if (!ClassUtils.isPresent("com.alibaba.cloud.nacos.NacosConfigManager", getClass().getClassLoader())) {
            return;
        }
        ConfigInterceptor interceptor = ConfigInterceptor.current();
        if (interceptor == null || interceptor.switcher() != null && interceptor.switcher().running()) {
            return; // A refresh with bootstrap.yml starts a small application of its own.
        }
        try {
            new ConfigStartup(interceptor.switcher() == null ? null : event.getApplicationContext(), interceptor)
                    .failed(event.getException());
        } catch (RuntimeException | LinkageError e) { // It must not hide why the start failed.
            LoggerFactory.getLogger(FailedStartListener.class).debug("Cannot tell whether a config is to blame", e);
        } finally {
            interceptor.uninstall();
        }
    }
}
