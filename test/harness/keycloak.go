package harness

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const keycloakVersion = "26.4.7"

// Keycloak is a real OpenID provider, with a certificate that only CertFile vouches for.
// It takes long to start, so a suite shares one.
type Keycloak struct {
	*Process
	URL, CertFile string
	Client        *http.Client
}

// StartKeycloak fetches Keycloak if need be, and starts it with an empty database in memory.
func StartKeycloak(t testing.TB) *Keycloak {
	t.Helper()
	home := BuildPath("keycloak-" + keycloakVersion)
	// This is what bin/kc.sh runs, but as a child that would outlive it.
	kc := Java("-Xmx768m", "-Duser.language=en", "-Dkc.home.dir="+home, "-Djboss.server.config.dir="+filepath.Join(home, "conf"),
		"-Djava.util.concurrent.ForkJoinPool.common.threadFactory=io.quarkus.bootstrap.forkjoin.QuarkusForkJoinWorkerThreadFactory",
		"-Djava.util.logging.manager=org.jboss.logmanager.LogManager", "-Dpicocli.disable.closures=true", "-Dquarkus-log-max-startup-records=10000",
		"--add-opens=java.base/java.util=ALL-UNNAMED", "--add-opens=java.base/java.util.concurrent=ALL-UNNAMED", "--add-opens=java.base/java.security=ALL-UNNAMED",
		"-cp", filepath.Join(home, "lib", "quarkus-run.jar"), "io.quarkus.bootstrap.runner.QuarkusEntryPoint")
	built := filepath.Join(home, "built")
	if _, err := os.Stat(built); err != nil {
		Build(t, "keycloak", t.TempDir(),
			Maven("dependency:copy", "-Dartifact=org.keycloak:keycloak-quarkus-dist:"+keycloakVersion+":tar.gz", "-DoutputDirectory=."),
			[]string{"tar", "-xzf", "keycloak-quarkus-dist-" + keycloakVersion + ".tar.gz", "-C", BuildPath()},
			slices.Concat(kc, []string{"build", "--db=dev-mem"}),
			[]string{"touch", built})
	}
	dir, ip := t.TempDir(), IP()
	k := &Keycloak{
		URL: "https://" + ip + ":8443", CertFile: filepath.Join(dir, "cert.pem"),
		Client: &http.Client{Timeout: Patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: selfSigned(t, dir, ip)}}},
	}
	kc = append(kc, "start", "--optimized", "--cache=local", "--http-host="+ip, "--hostname="+k.URL,
		"--https-certificate-file="+k.CertFile, "--https-certificate-key-file="+filepath.Join(dir, "key.pem"))
	cmd := exec.CommandContext(t.Context(), kc[0], kc[1:]...)
	cmd.Env = append(os.Environ(), "KC_BOOTSTRAP_ADMIN_CLIENT_ID=tests", "KC_BOOTSTRAP_ADMIN_CLIENT_SECRET="+AdminPassword)
	k.Process = StartProcess(t, cmd, NewLog(t, "Keycloak"))
	for deadline := time.Now().Add(StartPatience); ; time.Sleep(250 * time.Millisecond) {
		_, err := k.Token("master", "tests")
		if err == nil {
			return k
		}
		require.True(t, k.Running() && time.Now().Before(deadline), "Keycloak did not start: %v", err)
	}
}

// Issuer returns the URL of a realm.
func (k *Keycloak) Issuer(realm string) string { return k.URL + "/realms/" + realm }

// Token returns a JWT of a client whose secret is AdminPassword.
func (k *Keycloak) Token(realm, client string) (string, error) {
	response, err := k.Client.PostForm(k.Issuer(realm)+"/protocol/openid-connect/token",
		url.Values{"grant_type": {"client_credentials"}, "client_id": {client}, "client_secret": {AdminPassword}})
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var answer map[string]any
	err = json.NewDecoder(response.Body).Decode(&answer)
	token, _ := answer["access_token"].(string)
	if err == nil && token == "" {
		err = fmt.Errorf("no token for %s: %v", client, answer)
	}
	return token, err
}

// Admin makes a call to the API under /admin/realms, which must succeed, and returns its answer.
func (k *Keycloak) Admin(t testing.TB, method, path string, body []byte) []byte {
	t.Helper()
	token, err := k.Token("master", "tests")
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(t.Context(), method, k.URL+"/admin/realms"+path, bytes.NewReader(body))
	require.NoError(t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	response, err := k.Client.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Less(t, response.StatusCode, http.StatusMultipleChoices, "%s %s: %s", method, path, answer)
	return answer
}
