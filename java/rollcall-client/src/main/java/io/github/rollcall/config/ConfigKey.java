package io.github.rollcall.config;

import com.alibaba.nacos.api.common.Constants;
import java.util.Objects;

/** Names a config within the namespace of an SDK client. */
public final class ConfigKey {
    private final String dataId;
    private final String group;

    /** As in the SDK, a blank group is DEFAULT_GROUP. */
    public ConfigKey(String dataId, String group) {
        this.dataId = Objects.requireNonNull(dataId, "dataId");
        this.group = group == null || group.trim().isEmpty() ? Constants.DEFAULT_GROUP : group.trim();
    }

    public String dataId() {
        return dataId;
    }

    public String group() {
        return group;
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof ConfigKey && dataId.equals(((ConfigKey) other).dataId) && group.equals(((ConfigKey) other).group);
    }

    @Override
    public int hashCode() {
        return Objects.hash(dataId, group);
    }

    @Override
    public String toString() {
        return group + "/" + dataId;
    }
}
