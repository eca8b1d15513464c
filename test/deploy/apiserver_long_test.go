//go:build long

package deploy

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// startAPIServer runs a Kubernetes API server without any node, and returns a kubeconfig for it.
func startAPIServer(t *testing.T) string {
	dir, ip, token := t.TempDir(), harness.IP(), rand.Text()
	start := func(line ...string) {
		cmd := exec.Command(line[0], line[1:]...)
		cmd.Dir = dir
		harness.StartProcess(t, cmd, harness.NewLog(t, line[0]))
	}
	etcd := "http://" + ip + ":2379"
	start("etcd", "--listen-client-urls", etcd, "--advertise-client-urls", etcd, "--listen-peer-urls", "http://"+ip+":2380",
		"--initial-advertise-peer-urls", "http://"+ip+":2380", "--initial-cluster", "default=http://"+ip+":2380")
	run(t, dir, "openssl", "genrsa", "-out", "key.pem", "2048")
	write(t, filepath.Join(dir, "tokens"), token+",admin,1,system:masters\n")
	start("kube-apiserver", "--etcd-servers", etcd, "--bind-address", ip, "--advertise-address", ip, "--endpoint-reconciler-type", "none",
		"--authorization-mode", "RBAC", "--cert-dir", ".", "--token-auth-file", "tokens", "--service-account-issuer", "test",
		"--service-account-key-file", "key.pem", "--service-account-signing-key-file", "key.pem")
	config := filepath.Join(dir, "kubeconfig")
	write(t, config, fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c,
  clusters: [{name: c, cluster: {server: "https://%s:6443", certificate-authority: apiserver.crt}}],
  users: [{name: c, user: {token: %q}}], contexts: [{name: c, context: {cluster: c, user: c, namespace: infra}}]}`, ip, token))
	harness.Eventually(t, "the API server", func() error {
		return exec.Command("kubectl", "--kubeconfig", config, "get", "--raw", "/readyz").Run()
	})
	return config
}

func TestTheChartOnARealAPIServer(t *testing.T) {
	t.Setenv("KUBECONFIG", startAPIServer(t))
	t.Setenv("HOME", t.TempDir())
	do := func(line ...string) string { return run(t, "", line...) }
	secret := func() string { return do("kubectl", "get", "secret", "rollcall", "-o", "jsonpath={.data}") }
	do("kubectl", "create", "namespace", "infra")
	do(append([]string{"helm", "install", "rollcall"}, chartFlags("replicas=3")...)...)
	first := secret()
	require.Contains(t, first, "cluster-secret")
	require.Contains(t, first, "data-key")

	// A pod may read the scale, and no more.
	const asPod = "--as=system:serviceaccount:infra:rollcall"
	require.Contains(t, do("kubectl", asPod, "get", "--raw", "/apis/apps/v1/namespaces/infra/statefulsets/rollcall/scale"), `"spec":{"replicas":3}`)
	require.Error(t, exec.Command("kubectl", asPod, "get", "secret", "rollcall").Run())

	// The restore of docs/install.md.
	do("kubectl", "scale", "statefulset", "rollcall", "--replicas", "0")
	do("helm", "upgrade", "rollcall", harness.Path("deploy", "helm", "rollcall"), "--reuse-values", "--set", "storage.directory=restored", "--force-conflicts")
	require.Regexp(t, `^3 .*/var/lib/rollcall/restored`,
		do("kubectl", "get", "statefulset", "rollcall", "-o", "jsonpath={.spec.replicas} {.spec.template.spec.containers[0].args}"))
	require.Equal(t, first, secret())

	do("helm", "uninstall", "rollcall")
	do(append([]string{"helm", "install", "rollcall"}, chartFlags("replicas=3")...)...)
	require.Equal(t, first, secret())

	// Strict validation knows every field of every kind.
	path := filepath.Join(t.TempDir(), "all.yaml")
	write(t, path, do(append([]string{"helm", "template", "other"}, chartFlags(everyOption)...)...))
	do("kubectl", "apply", "--dry-run=server", "--validate=strict", "--filename", path)
}
