import io.github.rollcall.Identity;
import io.github.rollcall.config.ConfigValue;
import io.github.rollcall.config.Configs;
import io.github.rollcall.config.InvalidConfigException;
import java.util.Map;
import java.util.Properties;

/** Runs with the number in the config "limit". Rollcall is told whether it took each version. */
public final class Limit {
    public static void main(String[] args) throws Exception {
        Identity.declare("shop", Map.of("zone", "a"));
        Properties nacos = new Properties();
        nacos.setProperty("serverAddr", args.length > 0 ? args[0] : "127.0.0.1:8848");

        ConfigValue<Integer> limit = new Configs(nacos).value("limit", "DEFAULT_GROUP", Limit::parse);
        while (true) {
            System.out.println("the limit is " + limit.get());
            Thread.sleep(5000);
        }
    }

    private static int parse(String content) {
        try {
            return Integer.parseInt(content.trim());
        } catch (NumberFormatException e) {
            throw new InvalidConfigException("the limit is not a number");
        }
    }
}
