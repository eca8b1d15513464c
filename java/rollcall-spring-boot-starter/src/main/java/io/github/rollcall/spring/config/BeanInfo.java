package io.github.rollcall.spring.config;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.aop.scope.ScopedProxyUtils;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.util.ClassUtils;

/** What can be known of a bean without creating it. */
final class BeanInfo {
    final String name;
    final Class<?> type;
    /** Null unless a @Bean method makes it. */
    final Method factory;
    /** Null unless it is a singleton that exists. */
    final Object singleton;

    private final BeanDefinition definition;

    private BeanInfo(String name, Class<?> type, Object singleton, BeanDefinition definition) {
        this.name = name;
        this.type = ClassUtils.getUserClass(type);
        this.singleton = singleton;
        this.definition = definition;
        factory = definition instanceof RootBeanDefinition ? ((RootBeanDefinition) definition).getResolvedFactoryMethod() : null;
    }

    static List<BeanInfo> all(ConfigurableListableBeanFactory beans) {
        List<BeanInfo> all = new ArrayList<>();
        for (String name : beans.getBeanDefinitionNames()) {
            if (beans.getBeanDefinition(name).isAbstract() || beans.containsBean(ScopedProxyUtils.getTargetBeanName(name))) {
                continue;
            }
            Object singleton = beans.containsSingleton(name) ? beans.getSingleton(name) : null;
            Class<?> type = singleton != null ? AopProxyUtils.ultimateTargetClass(singleton) : predict(beans, name);
            if (type != null) {
                Object target = singleton == null ? null : AopProxyUtils.getSingletonTarget(singleton);
                all.add(new BeanInfo(name, type, target != null ? target : singleton, beans.getMergedBeanDefinition(name)));
            }
        }
        return all;
    }

    private static Class<?> predict(ConfigurableListableBeanFactory beans, String name) {
        try {
            return beans.getType(name, false);
        } catch (RuntimeException | LinkageError e) {
            return null; // Spring will say what is wrong if it ever needs the bean.
        }
    }

    /** Whether a refresh discards it, and the application's start creates it. */
    boolean recreated() {
        return "refresh".equals(definition.getScope()) && !definition.isLazyInit();
    }

    /** The attribute has another name and type in Boot 2. */
    boolean constructorBound() {
        return Arrays.stream(definition.attributeNames()).filter(key -> key.endsWith("BindMethod"))
                .anyMatch(key -> "VALUE_OBJECT".equals(String.valueOf(definition.getAttribute(key))));
    }

    /** The name under which other beans get it. */
    String publicName() {
        return ScopedProxyUtils.isScopedTarget(name) ? ScopedProxyUtils.getOriginalBeanName(name) : name;
    }
}
