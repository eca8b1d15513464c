import com.alibaba.nacos.plugin.encryption.EncryptionPluginManager;
import com.alibaba.nacos.plugin.encryption.spi.EncryptionPluginService;
import java.nio.charset.StandardCharsets;
import java.security.GeneralSecurityException;
import java.security.SecureRandom;
import java.util.Base64;
import java.util.HexFormat;
import javax.crypto.Cipher;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/** Stands in for Nacos's AES plug-in, which is not published as a jar. It throws where that would hide a mistake. */
final class AesCipher implements EncryptionPluginService {
    private static final HexFormat HEX = HexFormat.of();

    /** Joins the SDK unless the real plug-in is on the class path, and returns the name of the one in use. */
    static String install() {
        if (EncryptionPluginManager.instance().findEncryptionService("aes").isEmpty()) {
            EncryptionPluginManager.join(new AesCipher());
        }
        return EncryptionPluginManager.instance().findEncryptionService("aes").orElseThrow().getClass().getSimpleName();
    }

    private static byte[] run(int direction, String dataKey, byte[] input) {
        byte[] digits = Base64.getDecoder().decode(dataKey);
        try {
            Cipher cipher = Cipher.getInstance("AES/CBC/PKCS5Padding");
            byte[] key = HEX.parseHex(new String(digits, StandardCharsets.US_ASCII));
            cipher.init(direction, new SecretKeySpec(key, "AES"), new IvParameterSpec(digits, 0, 16));
            return cipher.doFinal(input);
        } catch (GeneralSecurityException e) {
            throw new IllegalArgumentException(e);
        }
    }

    @Override
    public String encrypt(String dataKey, String text) {
        return HEX.formatHex(run(Cipher.ENCRYPT_MODE, dataKey, text.getBytes(StandardCharsets.UTF_8)));
    }

    @Override
    public String decrypt(String dataKey, String stored) {
        if (stored == null) {
            return null;
        }
        return new String(run(Cipher.DECRYPT_MODE, dataKey, HEX.parseHex(stored)), StandardCharsets.UTF_8);
    }

    @Override
    public String generateSecretKey() {
        byte[] key = new byte[16];
        new SecureRandom().nextBytes(key);
        return Base64.getEncoder().encodeToString(HEX.formatHex(key).getBytes(StandardCharsets.US_ASCII));
    }

    @Override
    public String algorithmName() {
        return "aes";
    }

    @Override
    public String encryptSecretKey(String dataKey) {
        return dataKey;
    }

    @Override
    public String decryptSecretKey(String dataKey) {
        return dataKey;
    }
}
