package app.configs;

import com.alibaba.cloud.nacos.annotation.NacosConfig;
import org.springframework.context.annotation.Profile;
import org.springframework.stereotype.Component;

/** Fields that Alibaba sets one by one, without a refresh. */
@Component
@Profile("configs")
public class Banner {
    @NacosConfig(dataId = "banner.properties", group = "DEFAULT_GROUP", key = "text")
    private volatile String text;

    @NacosConfig(dataId = "banner.properties", group = "DEFAULT_GROUP", key = "size")
    private volatile int size;

    @Override
    public String toString() {
        return text + "/" + size;
    }
}
