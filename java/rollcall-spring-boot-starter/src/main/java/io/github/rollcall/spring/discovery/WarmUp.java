package io.github.rollcall.spring.discovery;

import java.time.Duration;
import java.util.Map;

/** A provider's warm-up, which travels to callers in its metadata as two Unix times in milliseconds. */
public final class WarmUp {
    private static final String FROM = "rollcall.warm-up.from";
    private static final String UNTIL = "rollcall.warm-up.until";
    /** An instance that gets no calls does not warm up. */
    private static final double FIRST_SHARE = 0.05;

    private WarmUp() {
    }

    /** Begins one now. */
    public static void begin(Map<String, String> metadata, Duration length) {
        long now = System.currentTimeMillis();
        metadata.put(FROM, String.valueOf(now));
        metadata.put(UNTIL, String.valueOf(now + length.toMillis()));
    }

    /** Returns how much of its usual share of calls an instance should get at a time, up to 1. */
    public static double share(Map<String, String> metadata, long now) {
        if (metadata == null || metadata.get(UNTIL) == null) {
            return 1;
        }
        try {
            long from = Long.parseLong(metadata.get(FROM));
            long until = Long.parseLong(metadata.get(UNTIL));
            return now >= until || from >= until ? 1 : Math.max(FIRST_SHARE, (double) (now - from) / (until - from));
        } catch (NumberFormatException e) {
            return 1;
        }
    }
}
