package io.github.rollcall.spring.config;

import java.io.IOException;
import jakarta.servlet.AsyncEvent;
import jakarta.servlet.AsyncListener;
import jakarta.servlet.Filter;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.HttpServletRequest;
import org.springframework.core.Ordered;

/** Takes the servlet requests of Boot 3 and later through the gate. */
final class JakartaGateFilter implements Filter, Ordered {
    private final RequestGate gate;

    JakartaGateFilter(RequestGate gate) {
        this.gate = gate;
    }

    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE + 2; // After the filter that times requests.
    }

    @Override
    public void doFilter(ServletRequest in, ServletResponse out, FilterChain chain) throws IOException, ServletException {
        if (!(in instanceof HttpServletRequest) || !gate.guards(((HttpServletRequest) in).getServletPath())) {
            chain.doFilter(in, out);
            return;
        }
        RequestGate.Request request = gate.request();
        request.enter();
        boolean goesOn = false;
        try {
            chain.doFilter(in, out);
            if (in.isAsyncStarted()) {
                in.getAsyncContext().addListener(new Completion(request));
                goesOn = true;
            }
        } finally {
            if (!goesOn) {
                request.leave();
            }
        }
    }

    private static final class Completion implements AsyncListener {
        private final RequestGate.Request request;

        Completion(RequestGate.Request request) {
            this.request = request;
        }

        @Override
        public void onComplete(AsyncEvent event) {
            request.leave();
        }

        @Override
        public void onStartAsync(AsyncEvent event) {
            event.getAsyncContext().addListener(this);
        }

        @Override
        public void onTimeout(AsyncEvent event) {
            request.leave();
        }

        @Override
        public void onError(AsyncEvent event) {
            request.leave();
        }
    }
}
