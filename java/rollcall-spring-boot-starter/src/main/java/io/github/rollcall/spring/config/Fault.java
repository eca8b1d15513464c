package io.github.rollcall.spring.config;

import java.util.Objects;

/** One reason to reject a version. It quotes no value. */
final class Fault {
    /** Empty if it is not known. */
    final String property;
    private final String cause;

    Fault(String property, String cause) {
        this.property = property;
        this.cause = cause;
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Fault && property.equals(((Fault) other).property) && cause.equals(((Fault) other).cause);
    }

    @Override
    public int hashCode() {
        return Objects.hash(property, cause);
    }

    @Override
    public String toString() {
        return property.isEmpty() ? cause : property + ": " + cause;
    }
}
