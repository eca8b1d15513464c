package io.github.rollcall.spring.config;

import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.beans.factory.config.BeanExpressionContext;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.expression.StandardBeanExpressionResolver;
import org.springframework.core.MethodParameter;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.core.convert.TypeDescriptor;
import org.springframework.core.env.Environment;
import org.springframework.expression.spel.support.StandardEvaluationContext;
import org.springframework.util.ReflectionUtils;

/** A field or parameter with @Value. */
final class ValuePoint {
    private static final Pattern PLACEHOLDER = Pattern.compile("\\$\\{([^${}:]+)");

    private final String expression;
    private final TypeDescriptor type;
    private final String bean;

    private ValuePoint(String expression, TypeDescriptor type, BeanInfo bean) {
        this.expression = expression;
        this.type = type;
        this.bean = bean.publicName();
    }

    static List<ValuePoint> of(BeanInfo bean) {
        List<ValuePoint> points = new ArrayList<>();
        ReflectionUtils.doWithFields(bean.type,
                field -> points.add(new ValuePoint(expression(field), new TypeDescriptor(field), bean)),
                field -> expression(field) != null);
        ReflectionUtils.doWithMethods(bean.type, method -> addParameters(method, bean, points),
                method -> method.getReturnType() == void.class || expression(method) != null);
        if (bean.factory != null) {
            addParameters(bean.factory, bean, points);
        } else {
            for (Constructor<?> constructor : bean.type.getDeclaredConstructors()) {
                addParameters(constructor, bean, points);
            }
        }
        return points;
    }

    private static void addParameters(Executable executable, BeanInfo bean, List<ValuePoint> points) {
        for (int i = 0; i < executable.getParameterCount(); i++) {
            String own = expression(executable.getParameters()[i]);
            String expression = own != null ? own : expression(executable);
            if (expression != null) {
                points.add(new ValuePoint(expression, new TypeDescriptor(MethodParameter.forExecutable(executable, i)), bean));
            }
        }
    }

    private static String expression(AnnotatedElement element) {
        Value value = element.getAnnotations().length == 0
                ? null : AnnotatedElementUtils.getMergedAnnotation(element, Value.class);
        return value == null ? null : value.value();
    }

    /** Returns the changed property that it reads, or null if the candidate leaves it alone. */
    String touchedBy(Candidate candidate) {
        for (Matcher placeholder = PLACEHOLDER.matcher(expression); placeholder.find(); ) {
            if (candidate.touches(Candidate.nameOf(placeholder.group(1)))) {
                return placeholder.group(1);
            }
        }
        return expression.contains("#{")
                ? candidate.getChangedKeys().stream().filter(key -> expression.contains("'" + key + "'")).findAny().orElse(null)
                : null;
    }

    /** Names the first property that it reads. */
    String property() {
        Matcher placeholder = PLACEHOLDER.matcher(expression);
        return placeholder.find() ? placeholder.group(1) : bean;
    }

    /** Returns null if Spring could inject it, or if that cannot be told without creating another bean too early. */
    Fault attempt(String property, Environment environment, ConfigurableListableBeanFactory beans, boolean running) {
        Object value;
        try {
            value = environment.resolveRequiredPlaceholders(expression);
        } catch (IllegalArgumentException e) {
            return new Fault(property, "is missing, or has a placeholder that cannot be resolved");
        }
        try {
            value = evaluate((String) value, environment, beans, running);
        } catch (RuntimeException e) {
            Throwable cause = NestedExceptionUtils.getMostSpecificCause(e);
            return cause instanceof TooEarly ? null
                    : new Fault(property, "the expression in " + bean + " fails with " + cause.getClass().getSimpleName());
        }
        try {
            beans.getTypeConverter().convertIfNecessary(value, type.getType(), type);
            return null;
        } catch (RuntimeException e) {
            return FaultReader.unconvertible(property, type.getResolvableType());
        }
    }

    private static Object evaluate(String text, Environment environment, ConfigurableListableBeanFactory beans, boolean running) {
        BeanExpressionContext root = new BeanExpressionContext(beans, null) {
            @Override
            public Object getObject(String name) {
                if (name.equals(ConfigurableApplicationContext.ENVIRONMENT_BEAN_NAME)) {
                    return environment;
                } else if (!running && !beans.containsSingleton(name)) {
                    throw new TooEarly();
                }
                return super.getObject(name);
            }
        };
        return new StandardBeanExpressionResolver(beans.getBeanClassLoader()) {
            @Override
            protected void customizeEvaluationContext(StandardEvaluationContext context) {
                context.setBeanResolver((unused, name) -> root.getObject(name));
            }
        }.evaluate(text, root);
    }

    private static final class TooEarly extends RuntimeException {
        private static final long serialVersionUID = 1;
    }
}
