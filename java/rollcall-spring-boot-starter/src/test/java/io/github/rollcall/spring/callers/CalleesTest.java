package io.github.rollcall.spring.callers;

import static java.util.Collections.singleton;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.alibaba.nacos.api.naming.pojo.ServiceInfo;
import java.net.InetSocketAddress;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.cloud.client.loadbalancer.DefaultRequest;

class CalleesTest {
    private final Callees callees = new Callees();

    @Test
    void aLoadBalancerSpeaksOnlyForTheListThatItFollows() {
        callees.balancedBy("orders", true);
        assertTrue(callees.keepsNoCopy(new ServiceInfo("SHOP@@orders"), "SHOP", false, false));
        assertFalse(callees.keepsNoCopy(new ServiceInfo("SHARED@@orders"), "SHOP", false, true));
        assertFalse(callees.keepsNoCopy(new ServiceInfo("SHOP@@orders@@east"), "SHOP", false, true));
    }

    @Test
    void aListThatIsOnlyFollowedHasNoCopy() {
        assertFalse(callees.keepsNoCopy(new ServiceInfo("SHOP@@orders"), "SHOP", false, false));
        assertTrue(callees.keepsNoCopy(new ServiceInfo("SHOP@@orders"), "SHOP", false, true));
        assertTrue(callees.keepsNoCopy(new ServiceInfo("SHOP@@orders@@east"), "SHOP", true, false));
    }

    @Test
    @Timeout(60)
    void aCallThatWasDroppedWithoutAWordEnds() throws InterruptedException {
        Calls calls = callees.calls("orders");
        Object underWay = new DefaultRequest<>("same");
        calls.sent(underWay, "127.0.0.1", 1);
        calls.sent(new DefaultRequest<>("same"), "127.0.0.1", 2);

        while (addresses(calls).size() > 1) {
            System.gc();
            Thread.sleep(10);
        }
        assertEquals(singleton(Calls.address("127.0.0.1", 1)), addresses(calls));
        calls.ended(underWay);
        assertTrue(addresses(calls).isEmpty());
    }

    private static Set<InetSocketAddress> addresses(Calls calls) {
        return calls.addresses(System.nanoTime()).get();
    }
}
