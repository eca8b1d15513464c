package eviction

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/clients"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"
	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
	"github.com/rollcall-registry/rollcall/test/harness/gosdk"
)

const appPort = 8080

// TestMain is also the main of the applications that the tests start.
func TestMain(m *testing.M) {
	if len(os.Args) == 6 && os.Args[1] == "app" {
		fmt.Fprintln(os.Stderr, runApp(protocol(os.Args[2]), os.Args[3], os.Args[4], os.Args[5]))
		os.Exit(1)
	}
	harness.Confined(m)
}

// A protocol is how an application keeps its registration.
type protocol string

const (
	beats      protocol = "1.x"
	connection protocol = "2.x"
)

// An app is a process with an HTTP server, which registers itself for orders.
type app struct {
	*harness.Process
	*harness.Provider
}

func startApp(t *testing.T, n *harness.Node, by protocol, ip string) app {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "app", string(by), n.Addr(), ip, harness.ScratchDir(t))
	return app{harness.StartProcess(t, cmd, harness.NewLog(t, "app "+ip)), providerAt(ip)}
}

func providerAt(ip string) *harness.Provider {
	return &harness.Provider{IP: ip, Port: appPort, Addr: fmt.Sprintf("%s:%d", ip, appPort)}
}

// startApps starts applications on addresses of their own, and waits until they are listed.
func startApps(t *testing.T, n *harness.Node, by protocol, count int) (apps []app) {
	t.Helper()
	for range count {
		apps = append(apps, startApp(t, n, by, harness.IP()))
	}
	for _, a := range apps {
		harness.Eventually(t, a.Addr+" to register", func() error {
			listed, err := n.Healthy("orders")
			if err == nil && !strings.Contains(fmt.Sprint(listed), a.Addr) {
				err = fmt.Errorf("the list is %v", listed)
			}
			return err
		})
	}
	return apps
}

func providers(apps ...app) (all []*harness.Provider) {
	for _, a := range apps {
		all = append(all, a.Provider)
	}
	return all
}

func addrs(apps ...app) []string { return harness.Addrs(providers(apps...)) }

func runApp(by protocol, node, ip, dir string) error {
	self := providerAt(ip)
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", self.Addr)
	if err != nil {
		return err
	}
	if by == beats {
		go beatForEver(node, self)
	} else if err := registerWithSDK(node, self, dir); err != nil {
		return err
	}
	return http.Serve(listener, http.NotFoundHandler())
}

func registerWithSDK(node string, self *harness.Provider, dir string) error {
	server := netip.MustParseAddrPort(node)
	client, err := clients.NewNamingClient(vo.NacosClientParam{
		ClientConfig:  &constant.ClientConfig{CacheDir: dir, LogDir: dir},
		ServerConfigs: []constant.ServerConfig{{IpAddr: server.Addr().String(), Port: uint64(server.Port())}},
	})
	if err == nil {
		_, err = client.RegisterInstance(gosdk.Instance("orders", self))
	}
	return err
}

// beatForEver beats from the application's own address, so that a rule can stop that.
func beatForEver(node string, self *harness.Provider) {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(self.IP)}}
	client := http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{DialContext: dialer.DialContext}}
	target := "http://" + node + "/nacos/v1/ns/instance/beat?" + beatForm(self, true).Encode()
	for ; ; time.Sleep(5 * time.Second) {
		request, _ := http.NewRequestWithContext(context.Background(), http.MethodPut, target, nil) // The URL is sound.
		if response, err := client.Do(request); err == nil {
			_ = response.Body.Close()
		}
	}
}

func beatForm(p *harness.Provider, full bool) url.Values {
	form := url.Values{"serviceName": {"orders"}, "ip": {p.IP}, "port": {fmt.Sprint(p.Port)}}
	if full {
		form.Set("beat", fmt.Sprintf(`{"ip":%q,"port":%d,"weight":1}`, p.IP, p.Port))
	}
	return form
}

// A firewall is a table of nftables in the suite's own network namespace.
type firewall struct {
	t     *testing.T
	table string
}

func newFirewall(t *testing.T) firewall {
	f := firewall{t, "t" + strings.ReplaceAll(harness.IP(), ".", "_")}
	f.nft("add table ip %[1]s ; add chain ip %[1]s in { type filter hook input priority 0 ; }", f.table)
	return f
}

func (f firewall) nft(format string, args ...any) {
	f.t.Helper()
	require.NoError(f.t, harness.Exec("nft", fmt.Sprintf(format, args...)))
}

// stopProbes turns away what is sent to the applications' ports.
func (f firewall) stopProbes(verdict string, ips ...string) {
	f.nft("add rule ip %s in ip daddr { %s } tcp dport %d %s", f.table, strings.Join(ips, ","), appPort, verdict)
}

// stopBeats drops what the applications send to a node.
func (f firewall) stopBeats(ips ...string) {
	f.nft("add rule ip %s in ip saddr { %s } tcp dport %d drop", f.table, strings.Join(ips, ","), harness.HTTPPort)
}

// killHost is a loss of power: nothing answers there, and no connection closes.
func (f firewall) killHost(a app) {
	f.nft("add rule ip %s in ip daddr %s drop", f.table, a.IP)
	a.Freeze()
}

func (f firewall) lift() { f.nft("flush chain ip %s in", f.table) }
