import com.alibaba.cloud.nacos.parser.NacosDataParserHandler;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.StringReader;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.Properties;

/**
 * Reads lines of a type and a config in base64, and parses each as Spring Cloud Alibaba does,
 * or for the type "jdk-properties" as the JDK does.
 * Answers each with a line that begins with "loads" or "refuses".
 */
public final class Parse {
    private Parse() {}

    public static void main(String[] args) throws IOException {
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.US_ASCII));
        for (String line = in.readLine(); line != null; line = in.readLine()) {
            String[] words = line.split(" ", 2);
            String content = new String(Base64.getDecoder().decode(words[1]), StandardCharsets.UTF_8);
            System.out.println(verdict(words[0], content));
        }
    }

    private static String verdict(String type, String content) {
        try {
            if (type.equals("jdk-properties")) {
                new Properties().load(new StringReader(content));
                return "loads";
            }
            NacosDataParserHandler.getInstance().parseNacosData("app." + type, content, type);
            return "loads";
        } catch (IOException | RuntimeException | StackOverflowError e) {
            return "refuses: " + e.toString().replaceAll("\\s+|\\R", " ");
        }
    }
}
