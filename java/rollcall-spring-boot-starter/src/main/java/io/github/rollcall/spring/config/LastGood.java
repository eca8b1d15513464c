package io.github.rollcall.spring.config;

import com.alibaba.nacos.api.exception.NacosException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.rollcall.config.ConfigKey;
import io.github.rollcall.config.ConfigReader;
import io.github.rollcall.config.ConfigVersion;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.Collection;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.util.DigestUtils;

/** The versions that the application last ran, all in one file so that they are of one release. */
final class LastGood {
    private static final Logger LOG = LoggerFactory.getLogger(LastGood.class);
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final int FORMAT = 1;

    private final ConfigReader reader;
    /** Null if the feature is off. */
    private final Path file;
    private JsonNode saved;

    LastGood(ConfigSettings settings, String servers, ConfigReader reader) {
        this.reader = reader;
        String owner = String.join("\n", settings.application(), servers, reader.namespace());
        String name = "last-good-" + DigestUtils.md5DigestAsHex(owner.getBytes(StandardCharsets.UTF_8)) + ".json";
        file = settings.lastGood() ? settings.lastGoodDir().resolve(name) : null;
    }

    /** Returns null if there is none. */
    synchronized ConfigVersion get(ConfigKey key) {
        JsonNode config = saved().path("configs").path(key.toString());
        if (!config.path("content").isTextual()) {
            return null;
        }
        try {
            return reader.decrypt(key, config.path("content").asText(), config.path("dataKey").asText());
        } catch (NacosException | RuntimeException e) {
            LOG.warn("Cannot decrypt the last good version of {}", key, e);
            return null;
        }
    }

    private JsonNode saved() {
        if (saved != null) {
            return saved;
        }
        saved = JSON.createObjectNode();
        try {
            if (file != null && Files.exists(file)) {
                JsonNode found = JSON.readTree(Files.readAllBytes(file));
                if (found.path("format").asInt() != FORMAT) {
                    throw new IOException("unknown format");
                }
                saved = found;
            }
        } catch (IOException e) {
            LOG.warn("Ignoring {}, which is unreadable, damaged or of a later format", file); // The cause may quote it.
        }
        return saved;
    }

    /** Stores the versions in force. It never fails. */
    synchronized void save(Collection<LoadedConfig> configs) {
        ObjectNode root = JSON.createObjectNode().put("format", FORMAT);
        ObjectNode all = root.putObject("configs");
        for (LoadedConfig config : configs) {
            ConfigVersion version = config.inForce();
            if (version.failover() || version.md5().equals(config.state().servedMd5()) && !config.state().error().isEmpty()) {
                return;
            }
            boolean onlyDecrypted = config.key.dataId().startsWith("cipher-") && version.text().equals(version.stored());
            if (!onlyDecrypted) {
                all.putObject(config.key.toString()).put("content", version.stored()).put("dataKey", version.dataKey());
            }
        }
        if (file != null && !root.equals(saved())) {
            saved = root;
            write(root);
        }
    }

    private void write(JsonNode root) {
        try {
            // A temporary file is for its owner alone from the start.
            Path temporary = Files.createTempFile(Files.createDirectories(file.getParent()), "last-good", ".tmp");
            try {
                Files.write(temporary, JSON.writeValueAsBytes(root), StandardOpenOption.WRITE, StandardOpenOption.SYNC);
                Files.move(temporary, file, StandardCopyOption.ATOMIC_MOVE);
            } finally {
                Files.deleteIfExists(temporary);
            }
        } catch (IOException e) {
            LOG.warn("Cannot store the last good configs: {}", e.toString());
        }
    }
}
