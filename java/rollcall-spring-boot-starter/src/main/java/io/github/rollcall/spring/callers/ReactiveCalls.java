package io.github.rollcall.spring.callers;

import java.lang.reflect.Method;
import java.net.URI;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInterceptor;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.factory.config.BeanPostProcessor;
import reactor.core.publisher.Mono;

/** Counts the calls of a reactive client around its load balancer's filter. A lifecycle would not hear of a cancelled one. */
abstract class ReactiveCalls<F> implements BeanPostProcessor {
    private static final ThreadLocal<Boolean> COUNTING = new ThreadLocal<>();

    private final Class<F> type;
    private final Supplier<Callees> callees;

    ReactiveCalls(Class<F> type, Supplier<Callees> callees) {
        this.type = type;
        this.callees = callees;
    }

    /** Reports whether this thread is setting up a call that is counted here. A filter picks its lifecycles at that time. */
    static boolean counting() {
        return COUNTING.get() != null;
    }

    abstract boolean isFilter(Object bean);

    abstract F counted(F filter);

    /** Applications inject these filters by their class, so the proxy is a subclass. */
    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        if (!isFilter(bean)) {
            return bean;
        }
        F counted = counted(type.cast(bean));
        Map<String, Method> ofType = new HashMap<>(); // With its default methods, which would call the bean's own filter.
        Arrays.stream(type.getMethods()).forEach(method -> ofType.put(method.getName(), method));
        ProxyFactory proxy = new ProxyFactory(bean);
        proxy.setProxyTargetClass(true);
        proxy.addAdvice((MethodInterceptor) invocation -> {
            Method method = ofType.get(invocation.getMethod().getName());
            return method == null ? invocation.proceed()
                    : AopUtils.invokeJoinpointUsingReflection(counted, method, invocation.getArguments());
        });
        return proxy.getProxy();
    }

    <T> Mono<T> count(String service, Function<Call, Mono<T>> balanced) {
        return Mono.defer(() -> {
            Call call = new Call(callees.get().calls(service));
            COUNTING.set(true);
            try {
                return balanced.apply(call)
                        .doFirst(() -> call.calls.choosing(call))
                        .doFinally(signal -> call.end());
            } finally {
                COUNTING.remove();
            }
        });
    }

    /** One call, with its retries. */
    static final class Call {
        private final Calls calls;
        private boolean ended;

        private Call(Calls calls) {
            this.calls = calls;
        }

        /** A cancellation may overtake it on another thread. */
        synchronized void sent(URI url) {
            if (!ended) {
                calls.sent(this, url.getHost(), url.getPort());
            }
        }

        synchronized void mayRetry() {
            if (!ended) {
                calls.choosing(this);
            }
        }

        private synchronized void end() {
            ended = true;
            calls.ended(this);
        }
    }
}
