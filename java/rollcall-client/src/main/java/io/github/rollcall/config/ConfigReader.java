package io.github.rollcall.config;

import com.alibaba.nacos.api.config.ConfigService;
import com.alibaba.nacos.api.exception.NacosException;
import com.alibaba.nacos.client.config.NacosConfigService;
import com.alibaba.nacos.client.config.filter.impl.ConfigFilterChainManager;
import com.alibaba.nacos.client.config.filter.impl.ConfigResponse;
import com.alibaba.nacos.client.config.impl.ClientWorker;
import com.alibaba.nacos.client.config.impl.LocalConfigInfoProcessor;
import java.lang.reflect.Field;

/**
 * Reads configs on the SDK's own connection. ConfigService.getConfig will not do: it hides a failure behind its
 * snapshot, which may be of another release, and gives no md5 for an encrypted config.
 */
public final class ConfigReader {
    private final ConfigService service;
    private final long timeoutMillis;
    private final ClientWorker worker;
    private final ConfigFilterChainManager filters;
    private final String tenant;

    /** @throws IllegalArgumentException if the service is not one that NacosFactory made, with an SDK of 2.x or 3.x */
    public ConfigReader(ConfigService service, long timeoutMillis) {
        this.service = service;
        this.timeoutMillis = timeoutMillis;
        worker = (ClientWorker) field("worker");
        filters = (ConfigFilterChainManager) field("configFilterChainManager");
        tenant = (String) field("namespace");
    }

    private Object field(String name) {
        try {
            Field field = NacosConfigService.class.getDeclaredField(name);
            field.setAccessible(true);
            return field.get(service);
        } catch (ReflectiveOperationException e) {
            throw new IllegalArgumentException("this version of the Nacos SDK is not supported", e);
        }
    }

    public ConfigService service() {
        return service;
    }

    public String namespace() {
        return tenant == null || tenant.isEmpty() ? "public" : tenant;
    }

    /** Returns the failover file, or else what the server serves now. */
    public ConfigVersion read(ConfigKey key) throws NacosException {
        ConfigVersion local = failover(key);
        if (local != null) {
            return local;
        }
        ConfigResponse response = worker.getServerConfig(key.dataId(), key.group(), tenant, timeoutMillis, false);
        return decrypt(key, response.getContent(), response.getEncryptedDataKey());
    }

    /** Reads as the SDK does, so from its snapshot if the server does not answer. */
    public ConfigVersion readOrSnapshot(ConfigKey key) throws NacosException {
        String text = service.getConfig(key.dataId(), key.group(), timeoutMillis);
        return new ConfigVersion(text, text, null, hasFailover(key));
    }

    /** Returns the failover file, or null. */
    ConfigVersion failover(ConfigKey key) throws NacosException {
        return hasFailover(key) ? readOrSnapshot(key) : null;
    }

    private boolean hasFailover(ConfigKey key) {
        return LocalConfigInfoProcessor.getFailover(worker.getAgentName(), key.dataId(), key.group(), tenant) != null;
    }

    /** Passes what the server stores through the SDK's plug-ins. */
    public ConfigVersion decrypt(ConfigKey key, String stored, String dataKey) throws NacosException {
        if (stored == null || stored.isEmpty()) {
            return ConfigVersion.of(null);
        }
        ConfigResponse response = new ConfigResponse();
        response.setDataId(key.dataId());
        response.setGroup(key.group());
        response.setTenant(tenant);
        response.setContent(stored);
        response.setEncryptedDataKey(dataKey);
        filters.doFilter(null, response);
        return new ConfigVersion(response.getContent(), stored, dataKey, false);
    }
}
