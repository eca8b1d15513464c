package io.github.rollcall.spring.config;

import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;
import org.springframework.util.ReflectionUtils;

/**
 * Remembers the fields of @ConfigurationProperties beans that a change is about to set. Binding the old version
 * again would not do: it leaves alone what only the new one names.
 */
final class BeanUndo {
    private static final Logger LOG = LoggerFactory.getLogger(BeanUndo.class);

    private final List<Runnable> steps = new ArrayList<>();

    BeanUndo(Trial trial) {
        for (BeanInfo bean : trial.touched()) {
            ConfigurationProperties properties = TrialBinder.annotation(bean);
            if (properties == null || bean.singleton == null || bean.constructorBound()) {
                continue;
            }
            ConfigurationPropertyName prefix = Candidate.nameOf(properties.prefix());
            trial.candidate.getChangedKeys().stream().map(Candidate::nameOf).filter(prefix::isAncestorOf)
                    .forEach(name -> remember(bean.singleton, name, prefix.getNumberOfElements()));
        }
    }

    private void remember(Object owner, ConfigurationPropertyName name, int element) {
        if (owner.getClass().getName().startsWith("java.")) {
            return;
        }
        String wanted = name.getElement(element, ConfigurationPropertyName.Form.UNIFORM);
        ReflectionUtils.doWithFields(owner.getClass(), field -> {
            ReflectionUtils.makeAccessible(field);
            Object value = field.get(owner);
            rememberField(owner, field, value);
            if (value instanceof Map) {
                rememberEntries((Map<?, ?>) value);
            } else if (value instanceof Collection) {
                rememberElements((Collection<?>) value);
            } else if (value != null && element + 1 < name.getNumberOfElements()) {
                remember(value, name, element + 1);
            }
        }, field -> field.getName().replace("_", "").equalsIgnoreCase(wanted)
                && !field.getDeclaringClass().getName().startsWith("java."));
    }

    private void rememberField(Object owner, Field field, Object value) {
        if (!Modifier.isFinal(field.getModifiers())) {
            steps.add(() -> ReflectionUtils.setField(field, owner, value));
        }
    }

    private <K, V> void rememberEntries(Map<K, V> map) {
        Map<K, V> entries = new LinkedHashMap<>(map);
        steps.add(() -> {
            map.keySet().retainAll(entries.keySet());
            map.putAll(entries);
        });
    }

    private <E> void rememberElements(Collection<E> collection) {
        List<E> elements = new ArrayList<>(collection);
        steps.add(() -> {
            collection.clear();
            collection.addAll(elements);
        });
    }

    void undo() {
        for (Runnable step : steps) {
            try {
                step.run();
            } catch (UnsupportedOperationException e) {
                LOG.trace("A collection that cannot be changed has not been", e);
            }
        }
    }
}
