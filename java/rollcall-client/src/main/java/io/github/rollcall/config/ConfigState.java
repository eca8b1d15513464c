package io.github.rollcall.config;

import java.time.Instant;

/** What an application made of the version of a config that it was last served. It holds nothing of the content. */
public final class ConfigState {
    /** The verdict. */
    public enum Outcome {
        /** The served version is in force. */
        APPLIED,
        /** It was refused. */
        REJECTED,
        /** The SDK's failover file takes the server's place. */
        OVERRIDDEN
    }

    private static final int LONGEST_ERROR = 1000;

    private final ConfigKey key;
    private final Outcome outcome;
    private final String servedMd5;
    private final String runningMd5;
    private final String error;
    private final Instant since = Instant.now();

    private ConfigState(ConfigKey key, Outcome outcome, ConfigVersion served, ConfigVersion running, String error) {
        this.key = key;
        this.outcome = served.failover() ? Outcome.OVERRIDDEN : outcome;
        this.servedMd5 = served.md5();
        this.runningMd5 = running == null ? "" : running.md5();
        this.error = error.substring(0, Math.min(error.length(), LONGEST_ERROR));
    }

    public static ConfigState applied(ConfigKey key, ConfigVersion version) {
        return new ConfigState(key, Outcome.APPLIED, version, version, "");
    }

    /**
     * @param running the version that stays in force, or null if there is none
     * @param error the reason, which all who may read the config can see
     */
    public static ConfigState rejected(ConfigKey key, ConfigVersion served, ConfigVersion running, String error) {
        return new ConfigState(key, Outcome.REJECTED, served, running, error);
    }

    public ConfigKey key() {
        return key;
    }

    public Outcome outcome() {
        return outcome;
    }

    public String servedMd5() {
        return servedMd5;
    }

    /** The md5 of the version in force, or "" if there is none. */
    public String runningMd5() {
        return runningMd5;
    }

    /** Why the served version was refused, or "". */
    public String error() {
        return error;
    }

    public Instant since() {
        return since;
    }

    /** Whether the two differ in nothing but their time. */
    public boolean says(ConfigState other) {
        return other != null && key.equals(other.key) && outcome == other.outcome && servedMd5.equals(other.servedMd5)
                && runningMd5.equals(other.runningMd5) && error.equals(other.error);
    }

    @Override
    public String toString() {
        return key + " " + outcome + (error.isEmpty() ? "" : ": " + error);
    }
}
