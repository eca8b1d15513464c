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
 * The fields of live @ConfigurationProperties beans that a change touches. Binding leaves alone what a version does
 * not name. So it neither takes back a version that failed, nor one that added a property and was rolled back.
 */
final class BoundFields {
    private static final Logger LOG = LoggerFactory.getLogger(BoundFields.class);

    private final List<Runnable> resets = new ArrayList<>();
    private final List<Runnable> undoes = new ArrayList<>();

    BoundFields(Trial trial) {
        boolean replacing = trial.to.entrySet().stream().allMatch(e -> e.getKey().replacesProperties(e.getValue()));
        for (BeanInfo bean : trial.touched()) {
            ConfigurationProperties properties = TrialBinder.annotation(bean);
            if (properties == null || bean.singleton == null || bean.constructorBound()) {
                continue;
            }
            ConfigurationPropertyName prefix = Candidate.nameOf(properties.prefix());
            for (String key : trial.candidate.getChangedKeys()) {
                boolean removed = replacing && !trial.candidate.after().containsProperty(key);
                ConfigurationPropertyName name = Candidate.nameOf(key);
                if (prefix.isAncestorOf(name)) {
                    find(bean.singleton, removed ? trial.afresh(bean) : null, name, prefix.getNumberOfElements());
                }
            }
        }
    }

    /** Follows a property's name through the fields of a bean, and of a copy to reset it from unless that is null. */
    private void find(Object live, Object copy, ConfigurationPropertyName name, int element) {
        String wanted = name.getElement(element, ConfigurationPropertyName.Form.UNIFORM);
        ReflectionUtils.doWithFields(live.getClass(), field -> {
            ReflectionUtils.makeAccessible(field);
            Object value = field.get(live);
            boolean resetting = field.getDeclaringClass().isInstance(copy);
            Object fresh = resetting ? field.get(copy) : null;
            boolean nested = value != null && !(value instanceof Map) && !(value instanceof Collection)
                    && !value.getClass().isArray() && element + 1 < name.getNumberOfElements();
            undoes.add(setter(live, field, value));
            if (nested) {
                find(value, fresh, name, element + 1);
            }
            if (resetting && (!nested || fresh == null)) {
                resets.add(setter(live, field, fresh));
            }
        }, field -> field.getName().replace("_", "").equalsIgnoreCase(wanted)
                && !field.getDeclaringClass().getName().startsWith("java."));
    }

    /** Returns what gives the field that value, with the contents that it has now. */
    @SuppressWarnings("unchecked")
    private static Runnable setter(Object owner, Field field, Object value) {
        Map<Object, Object> entries = value instanceof Map ? new LinkedHashMap<>((Map<?, ?>) value) : null;
        List<Object> elements = value instanceof Collection ? new ArrayList<>((Collection<?>) value) : null;
        return () -> {
            if (!Modifier.isFinal(field.getModifiers())) {
                ReflectionUtils.setField(field, owner, value);
            }
            Object held = ReflectionUtils.getField(field, owner);
            if (entries != null && held instanceof Map && !entries.equals(held)) {
                ((Map<Object, Object>) held).keySet().retainAll(entries.keySet());
                ((Map<Object, Object>) held).putAll(entries);
            } else if (elements != null && held instanceof Collection && !elements.equals(held)) {
                ((Collection<Object>) held).clear();
                ((Collection<Object>) held).addAll(elements);
            }
        };
    }

    /** Gives the properties that the change removes the values that a new start would. */
    void resetRemoved() {
        run(resets);
    }

    void undo() {
        run(undoes);
    }

    private static void run(List<Runnable> steps) {
        for (Runnable step : steps) {
            try {
                step.run();
            } catch (UnsupportedOperationException e) {
                LOG.trace("A collection that cannot be changed has not been", e);
            }
        }
    }
}
