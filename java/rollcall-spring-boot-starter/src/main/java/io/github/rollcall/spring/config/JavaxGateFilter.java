package io.github.rollcall.spring.config;

import java.io.IOException;
import javax.servlet.AsyncEvent;
import javax.servlet.AsyncListener;
import javax.servlet.Filter;
import javax.servlet.FilterChain;
import javax.servlet.ServletException;
import javax.servlet.ServletRequest;
import javax.servlet.ServletResponse;
import javax.servlet.http.HttpServletRequest;
import org.springframework.core.Ordered;

/** Takes the servlet requests of Boot 2 through the gate. */
final class JavaxGateFilter implements Filter, Ordered {
    private final RequestGate gate;

    JavaxGateFilter(RequestGate gate) {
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
