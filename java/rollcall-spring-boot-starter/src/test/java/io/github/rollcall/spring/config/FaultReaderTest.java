package io.github.rollcall.spring.config;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.github.rollcall.config.InvalidConfigException;
import java.util.Collections;
import org.junit.jupiter.api.Test;

class FaultReaderTest {
    @Test
    void masksTheValuesOfAConfigInAnyFormat() {
        String[] contents = {
            "hunter2\r\n", "login=hunter2\r\n", "db:\n  - login: 'hunter2'", "login: \"hunter2\"",
            "<db><login>hunter2</login></db>",
            "{\"port\": 1, \"note\": \"a \\\" b\", \"login\": \"hunter2\"}", "{\"login\": [\"hunter2\"]}",
        };
        for (String content : contents) {
            FaultReader reader = new FaultReader(Collections.emptyList());
            reader.hideContent(content);
            assertEquals("check: the login *** fails",
                    Trial.describe(reader.read(new InvalidConfigException("the login hunter2 fails"), "check")), content);
        }
    }
}
