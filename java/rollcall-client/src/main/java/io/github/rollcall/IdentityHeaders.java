package io.github.rollcall;

import com.alibaba.nacos.plugin.auth.api.LoginIdentityContext;
import com.alibaba.nacos.plugin.auth.api.RequestResource;
import com.alibaba.nacos.plugin.auth.spi.client.AbstractClientAuthService;
import java.io.UnsupportedEncodingException;
import java.net.URLEncoder;
import java.util.Properties;
import java.util.StringJoiner;

/**
 * Puts the {@link Identity} on every request of the SDK. A login plug-in is the one place that all its versions offer
 * for headers, on naming and config connections alike. It logs nobody in, and Nacos ignores the headers.
 */
public final class IdentityHeaders extends AbstractClientAuthService {
    @Override
    public LoginIdentityContext getLoginIdentityContext(RequestResource resource) {
        LoginIdentityContext headers = new LoginIdentityContext();
        Identity identity = Identity.announce();
        if (identity != null) {
            StringJoiner labels = new StringJoiner("&");
            identity.labels().forEach((name, value) -> labels.add(encode(name) + "=" + encode(value)));
            headers.setParameter("rollcall-app", encode(identity.app()));
            headers.setParameter("rollcall-labels", labels.toString());
        }
        return headers;
    }

    private static String encode(String text) {
        try {
            return URLEncoder.encode(text, "UTF-8");
        } catch (UnsupportedEncodingException e) {
            throw new AssertionError(e);
        }
    }

    @Override
    public Boolean login(Properties properties) {
        return true;
    }

    @Override
    public void shutdown() {
    }
}
