package spring_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

func TestAVersionIsTriedBeforeItIsUsed(t *testing.T) {
	t.Parallel()
	onEachLine(t, func(t *testing.T, l line) {
		c := startCentre(t, harness.WithAuth())
		user := c.Command("user", "create", "shop")
		user.Stdin = strings.NewReader("cart-secret")
		require.NoError(t, user.Run())
		c.Run("role", "grant", "shops", "public:*:config/*", "r")
		c.Run("role", "grant", "shops", "public:*:naming/*", "rw")
		c.Run("role", "give", "shops", "shop")
		shop := testApp{line: l, name: "shop", ip: harness.IP(), home: t.TempDir(),
			args: imports("--spring.cloud.nacos.username=shop", "--spring.cloud.nacos.password=cart-secret")}
		a := shop.start(t, c.Addr())
		a.waitStarted(t)
		c.await(shopID, "applied", 1)
		c.await(pricingID, "applied", 1)
		c.await(bannerID, "applied", 1)

		goodBadGood(c, a)
		refusesWhatWouldFail(c, a)
		rejectionOutlastsRefreshes(c, a)
		releasesStayWhole(c, a)
		givesWayToANewerVersion(c, a)
		require.NotContains(t, a.log.String(), dbPassword)
		startsWithTheLastGood(c, a, shop)
	})
}

func goodBadGood(c centre, a *app) {
	t := c.t
	require.Contains(t, c.Run("config", "status", shopID), "APPLIED(1)")
	before := a.shows(t, "all")
	c.put(shopID, shopYAML("2", "ten", "  discount: 5"))
	require.Contains(t, c.rejected(shopID, "shop.limit: cannot be converted to int"), "REJECTED(2) still 1")
	require.Equal(t, before, a.shows(t, "all"))
	c.put(shopID, shopYAML("3", "30", "globals.sizes: [1]"))
	c.applied(shopID)
	require.Contains(t, c.Run("config", "status", shopID), "APPLIED(3)")
	require.Contains(t, a.shows(t, "all"), "shop=3 limit=30 discount=0 tags={} sizes=[1] environment=3")
}

func refusesWhatWouldFail(c centre, a *app) {
	t := c.t
	before := a.shows(t, "all")
	for _, bad := range []struct{ dataID, content, reason string }{
		{shopID, shopYAML("x", "5000", "globals.sizes: [1, 2]"), "shop.limit: must be between 1 and 1000"},
		{shopID, shopYAML("x", "${db.password}"), "shop.limit: cannot be converted to int"},
		{shopID, shopYAML("x", "13"), "luck: 13 is unlucky for ***"},
		{shopID, shopYAML("x", "30", "pool.maxSize: 65"), "pool.max-size: must be between 0 and 64"},
		{shopID, shopYAML("x", "30", "globals.sizes: [1, two]"), "globals.sizes[1]: cannot be converted to Integer"},
		{shopID, "db.password: [" + dbPassword + "\nshop: x", "shop.yaml is not valid yaml at line 2"},
		{pricingID, pricing("x", "pricing.timeout=soon"), "pricing.timeout: cannot be converted to Duration"},
		{pricingID, pricing("${nowhere}"), "pricing.release: is missing, or has a placeholder"},
		{pricingID, pricing("x", "pricing.parts=0"), "pricing.parts: the expression in pricing fails with ArithmeticException"},
		{bannerID, "text=changed\nsize=big", "size: cannot be converted to int"},
	} {
		good := c.Run("config", "get", bad.dataID)
		c.put(bad.dataID, bad.content)
		c.rejected(bad.dataID, bad.reason)
		require.Equal(t, before, a.shows(t, "all"), bad.reason)
		c.put(bad.dataID, good)
		c.applied(bad.dataID)
	}
	require.Equal(t, "3", a.shows(t, "refreshes"), "none of that led to a refresh")

	c.Run("config", "delete", pricingID)
	c.await(pricingID, "rejected", 1)
	require.Equal(t, before, a.shows(t, "all"))
	c.Run("config", "restore", pricingID)
	c.applied(pricingID)

	// A document for another profile is not the application's concern.
	c.put(shopID, shopYAML("3", "30", "---", "spring.config.activate.on-profile: other", "shop.limit: ten"))
	c.applied(shopID)
	c.put(shopID, shopYAML("3", "30", "  discount: 5", "  tags.new: 5"))
	c.applied(shopID)
	require.Contains(t, a.shows(t, "all"), "discount=5 tags={new=5}")
	c.put(shopID, shopYAML("3", "30"))
	c.applied(shopID)
	require.Equal(t, before, a.shows(t, "all"), "what is removed goes back to its default")
	c.put(bannerID, "text=changed\nsize=2")
	c.applied(bannerID)
	require.Contains(t, a.shows(t, "all"), "banner=changed/2")
}

func rejectionOutlastsRefreshes(c centre, a *app) {
	t := c.t
	c.put(shopID, shopYAML("4", "ten"))
	c.rejected(shopID, "shop.limit")
	c.put(pricingID, pricing("4"))
	c.applied(pricingID)
	refreshed, err := http.Post("http://"+a.addr+"/actuator/refresh", "application/json", nil)
	require.NoError(t, err)
	require.NoError(t, refreshed.Body.Close())
	require.Equal(t, http.StatusOK, refreshed.StatusCode)
	require.Regexp(t, "shop=3 limit=30 .* environment=3 pricing=4", a.shows(t, "all"))
}

func releasesStayWhole(c centre, a *app) {
	t := c.t
	c.release(shopYAML("5", "50"), pricing("5"))
	c.applied(shopID)
	before := a.shows(t, "all")
	require.Regexp(t, "shop=5 .* environment=5 pricing=5", before)

	c.release(shopYAML("6", "ten"), pricing("6"))
	c.rejected(pricingID, "shop.limit: cannot be converted to int")
	c.release(shopYAML("6", "ten"), pricing("7"))
	c.rejected(pricingID, "shop.limit")
	require.Equal(t, before, a.shows(t, "all"))

	c.release(shopYAML("8", "80", "  discount: 8", "  tags.new: 8"), pricing("boom"))
	c.rejected(shopID, "that release is withdrawn")
	require.Equal(t, before, a.shows(t, "all"), "a refresh that fails is undone")
}

func givesWayToANewerVersion(c centre, a *app) {
	t := c.t
	c.release(shopYAML("slow", "90"), pricing("9"))
	a.comesToShow(t, "waiting", "checks=1")
	require.Contains(t, c.TryRun("config", "status", shopID, "--wait", "1s").Stdout, "its verdict is awaited")
	c.release(shopYAML("9", "90"), pricing("9"))
	c.await(shopID, "holds", 1)
	a.shows(t, "go-on")
	c.applied(shopID)
	require.NotContains(t, a.shows(t, "refreshes"), "slow")
}

func startsWithTheLastGood(c centre, a *app, shop testApp) {
	t := c.t
	a.Kill()
	files, err := filepath.Glob(filepath.Join(shop.home, "nacos", "rollcall", "*"))
	require.NoError(t, err)
	require.Len(t, files, 1)
	stored, err := os.Stat(files[0])
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), stored.Mode())

	bad := map[line]string{boot2: "shop: [", boot3: shopYAML("10", "ten"), boot4: shopYAML("10", "5000")}[shop.line]
	c.release(bad, pricing("10"), "--no-check")
	if shop.line != boot2 { // Here Alibaba reads bootstrap.yml only for its imports.
		shop.args = append(shop.args, "--spring.cloud.bootstrap.enabled=true")
	}
	a = shop.start(t, c.Addr())
	a.waitStarted(t)
	require.Contains(t, a.log.String(), "Starting with the last good")
	c.await(shopID, "rejected", 1)
	require.Regexp(t, `REJECTED\(\d+\) still \d+`, c.rejected(shopID, "shop."))
	require.Regexp(t, "shop=9 limit=90 .* environment=9 pricing=9", a.shows(t, "all"))

	c.Restart()
	c.await(shopID, "rejected", 1)
	c.release(shopYAML("11", "11"), pricing("11"))
	c.applied(shopID)
	require.Regexp(t, "shop=11 limit=11 .* environment=11 pricing=11", a.shows(t, "all"))
}

func TestBootstrapsSharedAndExtensionConfigsAreTried(t *testing.T) {
	t.Parallel()
	c := startCentre(t)
	c.put("frozen.properties", "pricing.parts=2")
	const prefix = "--spring.cloud.nacos.config."
	a := testApp{line: boot2, name: "shop", args: []string{
		"--spring.profiles.active=configs", "--spring.cloud.bootstrap.enabled=true", prefix + "file-extension=yaml",
		prefix + "shared-configs[0].data-id=" + pricingID, prefix + "shared-configs[0].refresh=true",
		prefix + "extension-configs[0].data-id=extra.yaml", prefix + "extension-configs[0].refresh=true",
		prefix + "extension-configs[1].data-id=frozen.properties", "--management.endpoints.web.exposure.include=refresh",
	}}.start(t, c.Addr())
	a.waitStarted(t)
	for _, dataID := range []string{shopID, pricingID, bannerID} {
		c.await(dataID, "applied", 1)
	}
	c.await("extra.yaml", "holds", 1)
	goodBadGood(c, a)
	rejectionOutlastsRefreshes(c, a)
	releasesStayWhole(c, a)

	c.put("extra.yaml", "pool.max-size: 100")
	c.rejected("extra.yaml", "pool.max-size")
	c.put("frozen.properties", "pricing.parts=4")
	c.put("extra.yaml", "shop.tags.extra: 1")
	c.applied("extra.yaml")
	require.Regexp(t, "shop=5 limit=50 .* tags={extra=1} .* share=50 ", a.shows(t, "all"))
}

// Both applications run on one host, and the server must tell them apart.
func TestRolloutsAndReleasesUnderTraffic(t *testing.T) {
	t.Parallel()
	c := startCentre(t)
	servlet := testApp{line: boot3, name: "shop", args: imports()}.start(t, c.Addr())
	reactive := testApp{line: boot4, module: "gateway", name: "shop", args: imports()}.start(t, c.Addr())
	servlet.waitStarted(t)
	reactive.waitStarted(t)
	c.await(shopID, "applied", 2)
	c.await(pricingID, "applied", 2)

	// A first request loads classes, and on a busy machine outlasts what a refresh waits for.
	servlet.shows(t, "pair-async")
	reactive.shows(t, "pair")
	stops := []func() map[string]int{askForPairs(t, servlet, "pair", "pair-async"), askForPairs(t, reactive, "pair")}
	const last = 9
	var whole []string
	for i := 1; i <= last; i++ {
		release := fmt.Sprint(i)
		whole = append(whole, release+" "+release)
		c.release(shopYAML(release, "10"), pricing(release))
		c.applied(shopID)
	}
	for _, stop := range stops {
		answers := stop()
		t.Logf("answers: %v", answers)
		require.Greater(t, len(answers), last/2, "the requests ran beside the changes")
		for answer := range answers {
			require.Contains(t, whole, answer)
		}
	}

	c.put(shopID, shopYAML("bad", "ten"), "--steps", "50,100")
	shown := c.TryRun("config", "rollout", "show", shopID, "--wait", "80s")
	require.Equal(t, 1, shown.Code)
	require.Contains(t, shown.Stdout+shown.Stderr, "aborted")
	require.Contains(t, shown.Stdout+shown.Stderr, "shop.limit: cannot be converted to int")
	c.await(shopID, "applied", 2)

	go func() { _, _ = servlet.get(t.Context(), "/configs/hang") }() // It delays the change, but not for ever.
	servlet.comesToShow(t, "waiting", "requests=1")
	c.put(shopID, shopYAML("good", "20"), "--steps", "50,100")
	c.await(shopID, "applied", 2)
	harness.Eventually(t, "the second step", func() error {
		if out := c.Run("config", "rollout", "show", shopID, "--json"); !strings.Contains(out, `"percent":100`) {
			return fmt.Errorf("the rollout is %s", out)
		}
		return nil
	})
	c.Run("config", "rollout", "show", shopID, "--wait", "80s")
	require.Equal(t, "good 9", servlet.shows(t, "pair"))
	require.Equal(t, "good 9", reactive.shows(t, "pair"))
}

func TestAStartThatFailsOnAConfigSaysSo(t *testing.T) {
	t.Parallel()
	c := startCentre(t)
	c.put(shopID, shopYAML("2", "ten"))
	a := testApp{line: boot4, name: "shop", args: imports()}.start(t, c.Addr())
	require.Eventually(t, func() bool { return !a.Running() }, harness.StartPatience, 50*time.Millisecond, "the end of the start")
	require.Contains(t, c.rejected(shopID, "shop.limit: cannot be converted to int"), "not listening now")
	require.NotContains(t, c.Run("config", "status", pricingID), "REJECTED")
}

func TestConfigsMakeNothingWorse(t *testing.T) {
	t.Parallel()
	c := startCentre(t)
	shop := testApp{line: boot2, name: "shop", home: t.TempDir(),
		args: imports("--rollcall.config.enabled=false", "--spring.cloud.nacos.discovery.enabled=false")}
	a := shop.start(t, c.Addr())
	a.waitStarted(t)
	c.await(shopID, "holds", 1)
	c.put(shopID, shopYAML("plain", "13"))
	a.comesToShow(t, "all", "shop=plain limit=13")
	c.put(shopID, shopYAML("2", "20"))
	a.comesToShow(t, "all", "shop=2 limit=20")
	c.await(shopID, "holds", 1)
	a.Kill()

	c.Stop()
	kept, err := filepath.Glob(filepath.Join(shop.home, "nacos", "config", "*_nacos"))
	require.NoError(t, err)
	require.Len(t, kept, 1)
	failover := filepath.Join(kept[0], "data", "config-data", "DEFAULT_GROUP", pricingID)
	require.NoError(t, os.MkdirAll(filepath.Dir(failover), 0o750))
	require.NoError(t, os.WriteFile(failover, []byte(pricing("local")), 0o600))
	shop.args = imports("--spring.cloud.nacos.discovery.enabled=false")
	a = shop.start(t, c.Addr())
	a.waitStarted(t)
	require.Regexp(t, "shop=2 limit=20 .* pricing=local", a.shows(t, "all"), "the SDK's files serve while the registry is down")
	c.Start()
	c.await(shopID, "applied", 1)
	c.await(pricingID, "overridden", 1)
	require.NoError(t, os.Remove(failover))
	c.await(pricingID, "applied", 1)
	require.Contains(t, a.shows(t, "all"), "pricing=1")
}

func TestAnAwkwardApplicationGetsItsChanges(t *testing.T) {
	t.Parallel()
	c := startCentre(t)
	args := imports()
	args[0] += ",awkward"
	a := testApp{line: boot3, name: "shop", args: args}.start(t, c.Addr())
	a.waitStarted(t)
	c.put(bannerID, "text=early\nsize=2")
	a.comesToShow(t, "all", "banner=early/2") // Its runner has not returned.
	a.shows(t, "end-runner")
	c.await(shopID, "applied", 1)

	c.put(bannerID, "text=early\nsize=2\nlogin="+dbPassword+"-too")
	require.NotContains(t, c.rejected(bannerID, "cannot log in with ***"), "-too")
	c.put(bannerID, "text=early\nsize=2")
	c.put(shopID, shopYAML("1", "10", "awkward.port: ENC(c2VjcmV0)"))
	c.applied(shopID)

	a.shows(t, "break-refreshes")
	for _, release := range []string{"2", "3"} {
		c.put(shopID, shopYAML(release, "10"))
		c.rejected(shopID, "the cache is away; the old version fails alike")
		require.Contains(t, a.shows(t, "all"), "shop="+release)
	}
}
