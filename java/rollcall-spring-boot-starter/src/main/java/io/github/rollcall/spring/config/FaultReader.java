package io.github.rollcall.spring.config;

import io.github.rollcall.config.InvalidConfigException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.context.properties.bind.BindException;
import org.springframework.boot.context.properties.bind.DataObjectPropertyName;
import org.springframework.boot.context.properties.bind.UnboundConfigurationPropertiesException;
import org.springframework.boot.context.properties.bind.validation.BindValidationException;
import org.springframework.boot.context.properties.bind.validation.ValidationErrors;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.core.ResolvableType;
import org.springframework.core.convert.ConversionException;
import org.springframework.validation.FieldError;
import org.springframework.validation.ObjectError;

/**
 * Turns exceptions into faults that leak no value. Libraries quote what they refuse, or parts of it, so their
 * messages are left out. Those of the application's own code and constraints are kept, with values masked.
 */
final class FaultReader {
    private static final Logger LOG = LoggerFactory.getLogger(FaultReader.class);
    private static final Pattern CREDENTIAL = Pattern.compile("(?i)pass|pwd|secret|token|key|credential|pin");
    /** A line that has a name and its value. */
    private static final Pattern PAIR = Pattern.compile("(?m)^[ \\t-]*+([\\w.-]++)[ \\t]*+[:=](.*+)$");
    private static final String STRING = "\"([^\"\\\\]*+(?:\\\\.[^\"\\\\]*+)*+)\"";
    /** A string of JSON, and if it is a name, the colon and the string that may follow. */
    private static final Pattern QUOTED = Pattern.compile(STRING + "(\\s*+:\\s*+(?:" + STRING + ")?)?");
    private static final Pattern ELEMENT = Pattern.compile("<([^<>]++)>([^<]++)");
    /** Shorter values are masked only under the name of a credential. They would garble any sentence. */
    private static final int SHORTEST_MASKED = 6;

    private final List<String> packages;
    private final Set<String> secrets =
            new TreeSet<>(Comparator.comparing(String::length).reversed().thenComparing(Comparator.naturalOrder()));

    /** Takes the packages of the application's own code. */
    FaultReader(List<String> packages) {
        this.packages = packages;
    }

    void hide(String property, String value) {
        if (value.length() >= SHORTEST_MASKED || !value.trim().isEmpty() && CREDENTIAL.matcher(property).find()) {
            secrets.add(value.trim());
        }
    }

    /** Hides a config that has no properties, and so no known format: its lines, and all that looks like a value. */
    void hideContent(String text) {
        for (String line : text.split("\\R")) {
            hide("", line.trim());
        }
        for (Matcher pair = PAIR.matcher(text); pair.find(); ) {
            hide(pair.group(1), pair.group(2).trim().replaceAll("^'|'$", ""));
        }
        for (Matcher quoted = QUOTED.matcher(text); quoted.find(); ) {
            if (quoted.group(2) == null) {
                hide("", quoted.group(1));
            } else if (quoted.group(3) != null) {
                hide(quoted.group(1), quoted.group(3));
            }
        }
        for (Matcher element = ELEMENT.matcher(text); element.find(); ) {
            hide(element.group(1), element.group(2).trim());
        }
    }

    /** The subject is what failed, for a failure that names no property. */
    List<Fault> read(Throwable failure, String subject) {
        LOG.debug("{} fails", subject, failure);
        BindValidationException invalid = find(failure, BindValidationException.class);
        if (invalid != null) {
            return violations(invalid.getValidationErrors());
        }
        List<Fault> faults = new ArrayList<>();
        UnboundConfigurationPropertiesException unknown = find(failure, UnboundConfigurationPropertiesException.class);
        BindException unbound = find(failure, BindException.class);
        if (unknown != null) {
            unknown.getUnboundProperties().forEach(p -> faults.add(new Fault(p.getName().toString(), "cannot be bound")));
        } else if (unbound == null) {
            faults.add(new Fault("", subject + ": " + cause(failure)));
        } else if (find(failure, ConversionException.class) != null) {
            faults.add(unconvertible(unbound.getName().toString(), unbound.getTarget().getType()));
        } else {
            faults.add(new Fault(unbound.getName().toString(), cause(failure)));
        }
        return faults;
    }

    static Fault unconvertible(String property, ResolvableType type) {
        return new Fault(property, "cannot be converted to " + type.toString().replaceAll("(\\w+[.$])+", ""));
    }

    private List<Fault> violations(ValidationErrors errors) {
        List<Fault> faults = new ArrayList<>();
        for (ObjectError error : errors) {
            String property = errors.getName().toString();
            String message = error.getDefaultMessage() == null ? error.getCode() : error.getDefaultMessage();
            if (error instanceof FieldError) {
                String field = ((FieldError) error).getField();
                property += "." + (field.contains("[") ? field : DataObjectPropertyName.toDashedForm(field));
                Object value = ((FieldError) error).getRejectedValue();
                hide(property, value instanceof CharSequence ? value.toString() : "");
            }
            faults.add(new Fault(property, mask(message)));
        }
        Collections.sort(faults, Comparator.comparing(Fault::toString));
        return faults;
    }

    private String cause(Throwable failure) {
        for (Throwable t = failure; t != null; t = t.getCause()) {
            boolean own = t instanceof InvalidConfigException || t.getCause() == null && thrownByApplication(t);
            if (own && t.getMessage() != null) {
                return mask(t.getMessage());
            }
        }
        return NestedExceptionUtils.getMostSpecificCause(failure).getClass().getSimpleName();
    }

    private boolean thrownByApplication(Throwable t) {
        for (StackTraceElement frame : t.getStackTrace()) {
            String name = frame.getClassName();
            if (!name.endsWith(".Assert") && !name.endsWith(".Preconditions") && !name.equals("java.util.Objects")) {
                return isOwn(name);
            }
        }
        return false;
    }

    boolean isOwn(String className) {
        return packages.stream().anyMatch(own -> className.startsWith(own + "."));
    }

    private String mask(String text) {
        String masked = String.valueOf(text);
        for (String secret : secrets) {
            String whole = secret.length() < SHORTEST_MASKED ? "(?<!\\w)%s(?!\\w)" : "%s";
            masked = secret.isEmpty() ? masked : masked.replaceAll("(?i)" + String.format(whole, Pattern.quote(secret)), "***");
        }
        return masked;
    }

    private static <T> T find(Throwable failure, Class<T> type) {
        for (Throwable t = failure; t != null; t = t.getCause()) {
            if (type.isInstance(t)) {
                return type.cast(t);
            }
        }
        return null;
    }
}
