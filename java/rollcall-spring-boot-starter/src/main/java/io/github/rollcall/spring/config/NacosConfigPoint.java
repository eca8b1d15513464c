package io.github.rollcall.spring.config;

import io.github.rollcall.config.ConfigKey;
import io.github.rollcall.config.ConfigVersion;
import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.Method;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.List;
import org.springframework.beans.BeanUtils;
import org.springframework.core.ResolvableType;
import org.springframework.core.annotation.MergedAnnotation;
import org.springframework.core.annotation.MergedAnnotations;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;
import org.springframework.util.StringUtils;

/** A bean, field or method with Alibaba's @NacosConfig or @NacosConfigListener. Older versions lack them, hence the names. */
final class NacosConfigPoint {
    private static final String PACKAGE = "com.alibaba.cloud.nacos.annotation.";

    final ConfigKey config;

    private final String key;
    private final Type type;

    private NacosConfigPoint(MergedAnnotation<?> annotation, Type type) {
        config = new ConfigKey(annotation.getString("dataId"), annotation.getString("group"));
        key = annotation.getString("key");
        this.type = type;
    }

    static List<NacosConfigPoint> of(BeanInfo bean) {
        List<NacosConfigPoint> points = new ArrayList<>();
        add(bean.type, "NacosConfig", bean.type, points);
        if (bean.factory != null) {
            add(bean.factory, "NacosConfig", bean.type, points);
        }
        ReflectionUtils.doWithFields(bean.type, field -> add(field, "NacosConfig", field.getGenericType(), points));
        ReflectionUtils.doWithMethods(bean.type,
                method -> add(method, "NacosConfigListener", method.getGenericParameterTypes()[0], points),
                method -> method.getParameterCount() == 1);
        return points;
    }

    private static void add(AnnotatedElement element, String name, Type type, List<NacosConfigPoint> points) {
        if (element.getAnnotations().length > 0) {
            MergedAnnotation<?> annotation = MergedAnnotations.from(element).get(PACKAGE + name);
            if (annotation.isPresent()) {
                points.add(new NacosConfigPoint(annotation, type));
            }
        }
    }

    /** Returns null if Alibaba could convert the version. */
    Fault attempt(ConfigVersion version) throws ReflectiveOperationException {
        Class<?> processor = ClassUtils.forName(PACKAGE + "NacosAnnotationProcessor", getClass().getClassLoader());
        Method select = processor.getDeclaredMethod("getDestContent", String.class, String.class);
        Method convert = processor.getDeclaredMethod("convertContentToTargetType", String.class, Type.class);
        ReflectionUtils.makeAccessible(select);
        ReflectionUtils.makeAccessible(convert);
        Object alibaba = BeanUtils.instantiateClass(processor);
        try {
            String text = version.exists() ? (String) ReflectionUtils.invokeMethod(select, alibaba, version.text(), key) : "";
            if (StringUtils.hasText(text) && !parsePrimitive(text)) {
                ReflectionUtils.invokeMethod(convert, alibaba, text, type);
            }
            return null;
        } catch (RuntimeException e) {
            return FaultReader.unconvertible(key.isEmpty() ? config.dataId() : key, ResolvableType.forType(type));
        }
    }

    private boolean parsePrimitive(String text) {
        if (type == int.class) {
            Integer.parseInt(text);
        } else if (type == long.class) {
            Long.parseLong(text);
        } else if (type == double.class || type == float.class) {
            Double.parseDouble(text);
        } else {
            return type == boolean.class || type == Boolean.class;
        }
        return true;
    }
}
