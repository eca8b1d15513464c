import com.alibaba.nacos.api.config.model.ConfigCloneInfo;
import com.alibaba.nacos.api.config.model.SameConfigPolicy;
import com.alibaba.nacos.api.exception.NacosException;
import com.alibaba.nacos.api.naming.pojo.Instance;
import com.alibaba.nacos.api.naming.pojo.Service;
import com.alibaba.nacos.api.naming.pojo.healthcheck.AbstractHealthChecker;
import com.alibaba.nacos.api.naming.pojo.maintainer.ClusterInfo;
import com.alibaba.nacos.api.selector.NoneSelector;
import com.alibaba.nacos.maintainer.client.config.ConfigMaintainerFactory;
import com.alibaba.nacos.maintainer.client.config.ConfigMaintainerService;
import com.alibaba.nacos.maintainer.client.naming.NamingMaintainerFactory;
import com.alibaba.nacos.maintainer.client.naming.NamingMaintainerService;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import java.util.concurrent.Callable;

/**
 * Takes the maintainer SDK through its calls, prints those whose result is wrong, and exits with
 * their number. It expects a client on another node that registers and subscribes to the service
 * "live" and listens to the config "live.yaml".
 *
 * <p>listSelectorTypes, getHealthCheckers and getClientList are left out. The SDK does not take their
 * data out of the envelope that Nacos puts around it, and throws.
 */
public class Maintainer {
    private static final String NS = "shop";
    private static final String GROUP = "DEFAULT_GROUP";
    private static int wrong;

    public static void main(String[] args) throws Exception {
        Properties properties = new Properties();
        List.of("serverAddr", "username", "password").forEach(key -> properties.put(key, System.getProperty(key)));
        ConfigMaintainerService configs = ConfigMaintainerFactory.createConfigMaintainerService(properties);
        NamingMaintainerService naming = NamingMaintainerFactory.createNamingMaintainerService(properties);
        cluster(configs);
        namespaces(configs);
        configs(configs);
        services(naming);
        instances(naming);
        clients(naming, configs);
        expect("deleteNamespace", true, () -> configs.deleteNamespace(NS));
        System.exit(wrong);
    }

    private static void expect(String name, Object want, Callable<Object> call) {
        Object got;
        try {
            got = call.call();
        } catch (NacosException e) {
            got = "error " + e.getErrCode() + (want.toString().startsWith("error") ? "" : ": " + e);
        } catch (Exception e) {
            got = e;
        }
        if (!want.toString().equals(String.valueOf(got))) {
            System.out.printf("WRONG %s: got %s, want %s%n", name, got, want);
            wrong++;
        }
    }

    private static void cluster(ConfigMaintainerService core) {
        expect("liveness", true, core::liveness);
        expect("readiness", true, core::readiness);
        expect("getServerState", "cluster", () -> core.getServerState().get("startup_mode"));
        expect("listClusterNodes", "[UP, UP, UP]", () -> core.listClusterNodes("", "").stream().map(m -> m.getState()).toList());
        expect("getClusterLoaderMetrics", 3, () -> core.getClusterLoaderMetrics().getMemberCount());
        expect("getCurrentClients", "{}", core::getCurrentClients);
    }

    private static void namespaces(ConfigMaintainerService core) {
        expect("createNamespace", true, () -> core.createNamespace(NS, "Shop", "first"));
        expect("updateNamespace", true, () -> core.updateNamespace(NS, "Shop", "second"));
        expect("getNamespace", "second", () -> core.getNamespace(NS).getNamespaceDesc());
        expect("getNamespaceList", "[public, shop]", () -> core.getNamespaceList().stream().map(n -> n.getNamespace()).toList());
        expect("checkNamespaceIdExist", "[true, false]", () -> List.of(core.checkNamespaceIdExist(NS),
                core.checkNamespaceIdExist("other")));
    }

    private static void configs(ConfigMaintainerService c) {
        String id = "cart.yaml";
        expect("publishConfig", true, () -> c.publishConfig(id, GROUP, NS, "name: 车 & co", "about", "yaml"));
        expect("getConfig", "[name: 车 & co, about, yaml]", () -> {
            var config = c.getConfig(id, GROUP, NS);
            return List.of(config.getContent(), config.getDesc(), config.getType());
        });
        expect("publishConfig again", true, () -> c.publishConfig(id, GROUP, NS, "name: second", "about", "yaml"));
        expect("listConfigs", id, () -> c.listConfigs(NS).getPageItems().get(0).getDataId());
        expect("searchConfigs", 1, () -> c.searchConfigs("art", "", NS, "second", "yaml").getTotalCount());
        expect("getConfigListByNamespace", 1, () -> c.getConfigListByNamespace(NS).size());
        expect("getConfigHistoryInfo", "name: 车 & co", () ->
                c.getConfigHistoryInfo(id, GROUP, NS, c.listConfigHistory(id, GROUP, NS, 1,
                        10).getPageItems().get(0).getId()).getContent());
        expect("getPreviousConfigHistoryInfo", "name: 车 & co", () ->
                c.getPreviousConfigHistoryInfo(id, GROUP, NS, c.getConfig(id, GROUP, NS).getId()).getContent());

        expect("publishBetaConfig", true, () -> c.publishBetaConfig(id, GROUP, NS, "name: beta", "", "", "", "", "yaml",
                "127.0.0.9"));
        expect("queryBeta", "name: beta", () -> c.queryBeta(id, GROUP, NS).getContent());
        expect("stopBeta", true, () -> c.stopBeta(id, GROUP, NS));

        expect("cloneConfig", 1, () -> {
            ConfigCloneInfo clone = new ConfigCloneInfo();
            clone.setConfigId(c.getConfig(id, GROUP, NS).getId());
            clone.setTargetDataId("copy.yaml");
            clone.setTargetGroupName(GROUP);
            return c.cloneConfig(NS, List.of(clone), "", SameConfigPolicy.ABORT).get("succCount");
        });
        expect("deleteConfigs", true, () -> c.deleteConfigs(List.of(c.getConfig("copy.yaml", GROUP, NS).getId())));
        expect("deleteConfig", true, () -> c.deleteConfig(id, GROUP, NS));
        expect("listConfigs at last", 0, () -> c.listConfigs(NS).getTotalCount());
        expect("getConfig of none", "error 404", () -> c.getConfig(id, GROUP, NS));
    }

    private static void services(NamingMaintainerService n) {
        expect("createService", "ok", () -> n.createService(NS, GROUP, "ledger", false, 0.5f));
        expect("updateService", "ok", () -> n.updateService(NS, GROUP, "ledger", false, Map.of("team", "books"), 0.25f,
                new NoneSelector()));
        expect("getServiceDetail", "[0.25, {team=books}, false]", () -> {
            var detail = n.getServiceDetail(NS, GROUP, "ledger");
            return List.of(detail.getProtectThreshold(), detail.getMetadata(), detail.isEphemeral());
        });
        expect("listServices", "ledger", () -> n.listServices(NS, "", "", false, 1, 10).getPageItems().get(0).getName());
    }

    private static void instances(NamingMaintainerService n) {
        Service service = new Service();
        service.setNamespaceId(NS);
        service.setGroupName(GROUP);
        service.setName("ledger");
        service.setEphemeral(false);
        Instance instance = new Instance();
        instance.setIp(System.getProperty("ip"));
        instance.setPort(8080);
        instance.setClusterName("east");
        instance.setEphemeral(false);
        ClusterInfo cluster = new ClusterInfo();
        cluster.setClusterName("east");
        cluster.setHealthChecker(new AbstractHealthChecker.None());

        expect("updateCluster", "ok", () -> n.updateCluster(service, cluster));
        expect("registerInstance", "ok", () -> n.registerInstance(service, instance));
        expect("listServicesWithDetail", "NONE", () ->
                n.listServicesWithDetail(NS).getPageItems().get(0).getClusterMap().get("east").getHealthChecker().getType());
        instance.setWeight(3);
        expect("updateInstance", "ok", () -> n.updateInstance(service, instance));
        expect("listInstances", 3.0, () -> n.listInstances(service, "east", true).get(0).getWeight());
        instance.setWeight(4);
        expect("partialUpdateInstance", "ok", () -> n.partialUpdateInstance(service, instance));
        expect("batchUpdateInstanceMetadata", 1, () -> n.batchUpdateInstanceMetadata(service, List.of(instance),
                Map.of("a", "1", "b", "2")).getUpdated().size());
        expect("batchDeleteInstanceMetadata", 1, () -> n.batchDeleteInstanceMetadata(service, List.of(instance),
                Map.of("a", "1")).getUpdated().size());
        instance.setHealthy(false);
        expect("updateInstanceHealthStatus", "ok", () -> n.updateInstanceHealthStatus(service, instance));
        expect("getInstanceDetail", "[4.0, {b=2}, false]", () -> {
            Instance stored = n.getInstanceDetail(service, instance);
            return List.of(stored.getWeight(), new TreeMap<>(stored.getMetadata()), stored.isHealthy());
        });
        expect("deregisterInstance", "ok", () -> n.deregisterInstance(service, instance));
        expect("removeService", "ok", () -> n.removeService(service));
    }

    private static void clients(NamingMaintainerService n, ConfigMaintainerService c) throws Exception {
        expect("getMetrics", "[UP, 1]", () -> List.of(n.getMetrics(false).getStatus(), n.getMetrics(false).getInstanceCount()));
        expect("getSubscribers", 1, () -> n.getSubscribers("public", GROUP, "live", 1, 10, true).getTotalCount());
        expect("getListeners", 1, () -> c.getListeners("live.yaml", GROUP, "public", true).getListenersStatus().size());
        String client = n.getPublishedClientList("public", GROUP, "live", null, null).get(0).getClientId();
        expect("getClientDetail", client, () -> n.getClientDetail(client).getClientId());
        expect("getPublishedServiceList", "live", () -> n.getPublishedServiceList(client).get(0).getServiceName());
        expect("getSubscribeServiceList", "live", () -> n.getSubscribeServiceList(client).get(0).getServiceName());
        expect("getSubscribeClientList", client, () -> n.getSubscribeClientList("public", GROUP, "live", null,
                null).get(0).getClientId());
    }
}
