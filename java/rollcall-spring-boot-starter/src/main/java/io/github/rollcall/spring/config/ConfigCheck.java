package io.github.rollcall.spring.config;

/**
 * An application's own test of a new version of its configs. Declare it as a bean.
 *
 * <p>It runs once the version has been bound and validated, and before anything changes. So it must take its values
 * from the candidate and not from other beans, and should change nothing itself.
 */
@FunctionalInterface
public interface ConfigCheck {
    /** Throws to reject the version. The message shows in "rollcall config status". */
    void check(Candidate candidate) throws Exception;
}
