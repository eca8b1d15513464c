package io.github.rollcall.config;

/** Refuses a version of a config. Its message goes to the server and shows in "rollcall config status". */
public class InvalidConfigException extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** The reason should name the property and what is wrong with it, and quote no secret. */
    public InvalidConfigException(String reason) {
        super(reason);
    }

    InvalidConfigException(String reason, Throwable cause) {
        super(reason, cause);
    }
}
