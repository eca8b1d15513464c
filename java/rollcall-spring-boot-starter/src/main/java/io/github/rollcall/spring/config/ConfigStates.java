package io.github.rollcall.spring.config;

import io.github.rollcall.config.ConfigState;
import java.util.List;

/** A bean that shows what became of the latest version of each config that the application has loaded. */
public interface ConfigStates {
    List<ConfigState> get();
}
