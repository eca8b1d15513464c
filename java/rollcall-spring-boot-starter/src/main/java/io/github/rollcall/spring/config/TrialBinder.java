package io.github.rollcall.spring.config;

import java.lang.reflect.Constructor;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import java.util.Collections;
import java.util.concurrent.atomic.AtomicBoolean;
import org.springframework.beans.BeanUtils;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.boot.context.properties.BoundConfigurationProperties;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.ConfigurationPropertiesBean;
import org.springframework.boot.context.properties.bind.AbstractBindHandler;
import org.springframework.boot.context.properties.bind.BindContext;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.support.PropertySourcesPlaceholderConfigurer;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.objenesis.ObjenesisStd;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/**
 * Binds a scratch copy of a @ConfigurationProperties bean from another environment. It uses Boot's own binder,
 * which is not public: a copy of ours would not agree with every version on converters, validators and advisors.
 */
final class TrialBinder {
    private static final String BINDER = "org.springframework.boot.context.properties.ConfigurationPropertiesBinder";

    private final ConfigurableApplicationContext context;
    private final boolean running;
    private final Object binder;

    /** Unless the application is running, no bean is injected into a copy, since that would create it. */
    TrialBinder(ConfigurableApplicationContext live, ConfigurableEnvironment environment, boolean running)
            throws ReflectiveOperationException {
        this.running = running;
        context = withEnvironment(live, environment);
        ClassLoader boot = ConfigurationPropertiesBean.class.getClassLoader();
        Constructor<?> constructor = ClassUtils.forName(BINDER, boot).getDeclaredConstructor(ApplicationContext.class);
        binder = BeanUtils.instantiateClass(constructor, context);
    }

    private static ConfigurableApplicationContext withEnvironment(ConfigurableApplicationContext live,
            ConfigurableEnvironment environment) {
        Class<?>[] types = {ConfigurableApplicationContext.class};
        return (ConfigurableApplicationContext) Proxy.newProxyInstance(types[0].getClassLoader(), types, (self, method, args) -> {
            Object first = args == null ? null : args[0];
            if (method.getName().equals("getEnvironment")) {
                return environment;
            } else if (method.getName().equals("getAutowireCapableBeanFactory")) {
                return live.getBeanFactory();
            } else if (method.getName().equals("getBeansOfType") && first == PropertySourcesPlaceholderConfigurer.class) {
                return Collections.emptyMap(); // Its sources are the live ones.
            } else if (method.getName().equals("containsBeanDefinition")
                    && BoundConfigurationProperties.class.getName().equals(first)) {
                return false; // Actuator must not show what was only tried.
            }
            try { // The factory, unlike the context, still answers after a failed start.
                boolean lookup = method.getDeclaringClass().isAssignableFrom(ListableBeanFactory.class);
                return method.invoke(lookup ? live.getBeanFactory() : live, args);
            } catch (InvocationTargetException e) {
                throw e.getCause();
            }
        });
    }

    /** Returns null for a bean of another kind. */
    static ConfigurationProperties annotation(BeanInfo bean) {
        ConfigurationProperties onFactory = bean.factory == null
                ? null : AnnotatedElementUtils.findMergedAnnotation(bean.factory, ConfigurationProperties.class);
        return onFactory != null
                ? onFactory : AnnotatedElementUtils.findMergedAnnotation(bean.type, ConfigurationProperties.class);
    }

    /** Throws what Boot would throw. It returns the copy, if it is one whose fields can be set. */
    Object bind(BeanInfo bean) throws ReflectiveOperationException {
        if (bean.constructorBound()) {
            Method describe = ConfigurationPropertiesBean.class.getDeclaredMethod("forValueObject", Class.class, String.class);
            ReflectionUtils.makeAccessible(describe);
            call("bindOrCreate", describe.invoke(null, bean.type, bean.name));
            return null;
        }
        Object copy = copy(bean.type);
        if (copy != null) {
            call("bind", ConfigurationPropertiesBean.get(context, copy, bean.name));
        } else if (!annotation(bean).ignoreInvalidFields() && !Modifier.isAbstract(bean.type.getModifiers())) {
            ConfigurationPropertyName prefix = Candidate.nameOf(annotation(bean).prefix());
            Object blank = new ObjenesisStd(false).newInstance(bean.type);
            ((Binder) call("getBinder")).bind(prefix, Bindable.ofInstance(blank), new ConvertOnly(prefix));
        }
        return copy;
    }

    /** Returns null if there can be no copy, or its setters might reach beyond it: into static fields, or a pool. */
    private Object copy(Class<?> type) {
        AtomicBoolean shared = new AtomicBoolean(AutoCloseable.class.isAssignableFrom(type));
        ReflectionUtils.doWithFields(type, field -> shared.set(true), field -> !field.isSynthetic()
                && Modifier.isStatic(field.getModifiers()) && !Modifier.isFinal(field.getModifiers()));
        try {
            Object copy = shared.get() ? null : BeanUtils.instantiateClass(type.getDeclaredConstructor());
            if (copy != null && running) {
                context.getBeanFactory().autowireBean(copy);
            }
            return copy;
        } catch (NoSuchMethodException | RuntimeException e) {
            return null;
        }
    }

    private Object call(String name, Object... args) throws ReflectiveOperationException {
        Method method = args.length == 0 ? binder.getClass().getDeclaredMethod(name)
                : binder.getClass().getDeclaredMethod(name, ConfigurationPropertiesBean.class);
        ReflectionUtils.makeAccessible(method);
        return ReflectionUtils.invokeMethod(method, binder, args);
    }

    /** Converts each property of a bean and then drops it, so that none of the bean's getters and setters is called. */
    private static final class ConvertOnly extends AbstractBindHandler {
        private final ConfigurationPropertyName prefix;

        ConvertOnly(ConfigurationPropertyName prefix) {
            this.prefix = prefix;
        }

        @Override
        public <T> Bindable<T> onStart(ConfigurationPropertyName name, Bindable<T> target, BindContext context) {
            return prefix.isParentOf(name) ? Bindable.<T>of(target.getType()).withAnnotations(target.getAnnotations()) : target;
        }

        @Override
        public Object onSuccess(ConfigurationPropertyName name, Bindable<?> target, BindContext context, Object result) {
            return prefix.isParentOf(name) ? null : result;
        }
    }
}
