package io.github.rollcall.spring.provider;

import java.lang.reflect.Proxy;
import java.util.EventListener;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/** The requests that the web server is answering. Boot stops it gracefully only from 3.4. */
final class Requests {
    /** After so long without a request, traffic that the registry does not steer is taken to have ended too. */
    private static final long QUIET_NANOS = TimeUnit.MILLISECONDS.toNanos(250);
    private static final long LOOK_MILLIS = 10;

    private final AtomicInteger underWay = new AtomicInteger();
    private volatile long lastEnded = System.nanoTime() - QUIET_NANOS;

    void begin() {
        underWay.incrementAndGet();
    }

    void end() {
        lastEnded = System.nanoTime();
        underWay.decrementAndGet();
    }

    void awaitQuiet(long timeoutMillis) throws InterruptedException {
        long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(timeoutMillis);
        while ((underWay.get() > 0 || System.nanoTime() - lastEnded < QUIET_NANOS) && System.nanoTime() - deadline < 0) {
            Thread.sleep(LOOK_MILLIS);
        }
    }

    /** Returns a ServletRequestListener of the given type, which is in javax or in jakarta. */
    EventListener servletListener(Class<?> type) {
        return (EventListener) Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, (proxy, method, args) -> {
            switch (method.getName()) {
                case "requestInitialized":
                    begin();
                    return null;
                case "requestDestroyed":
                    end();
                    return null;
                case "equals":
                    return proxy == args[0];
                default:
                    return method.invoke(this, args);
            }
        });
    }
}
