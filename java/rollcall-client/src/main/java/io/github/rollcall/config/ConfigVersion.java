package io.github.rollcall.config;

import com.alibaba.nacos.common.utils.MD5Utils;

/** One content of a config. Two are equal if the server would not tell them apart. */
public final class ConfigVersion {
    private final String text;
    private final String stored;
    private final String dataKey;
    private final boolean failover;

    ConfigVersion(String text, String stored, String dataKey, boolean failover) {
        this.text = text == null ? "" : text;
        this.stored = stored == null ? "" : stored;
        this.dataKey = dataKey == null ? "" : dataKey;
        this.failover = failover;
    }

    /** A content of which only the text is known. Null stands for a config that does not exist. */
    public static ConfigVersion of(String text) {
        return new ConfigVersion(text, text, null, false);
    }

    /** What the application reads. It is empty if the config does not exist. */
    public String text() {
        return text;
    }

    public boolean exists() {
        return !text.isEmpty();
    }

    /** What the server has, which differs from the text if one of the SDK's plug-ins encrypts it. */
    public String stored() {
        return stored;
    }

    /** The encrypted key of an encrypted content, or "". */
    public String dataKey() {
        return dataKey;
    }

    /** Whether it comes from the SDK's failover file and not from the server. */
    public boolean failover() {
        return failover;
    }

    /** What the server knows it by. */
    public String md5() {
        return MD5Utils.md5Hex(stored, "UTF-8");
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof ConfigVersion && stored.equals(((ConfigVersion) other).stored)
                && failover == ((ConfigVersion) other).failover;
    }

    @Override
    public int hashCode() {
        return stored.hashCode();
    }
}
