// Package statefulset tells a pod of a Kubernetes StatefulSet whether it is being
// stopped for good. The signal is the same as for a restart, so only the API
// server knows.
package statefulset

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/base/certs"
)

const (
	// accountDir is where a pod finds its service account.
	accountDir = "/var/run/secrets/kubernetes.io/serviceaccount"
	maxAnswer  = 1 << 20
)

// A Pod is one of a StatefulSet, as seen from inside.
type Pod struct {
	set     string
	ordinal int
	// server is the API server's address, and account the directory of the credentials.
	server, account string
}

// Inside returns the pod that this process runs in, by its name.
func Inside(name string) (Pod, error) {
	parts := regexp.MustCompile(`^([a-z0-9.-]+)-(\d{1,9})$`).FindStringSubmatch(name)
	if parts == nil {
		return Pod{}, fmt.Errorf("%q is not the name of a StatefulSet's pod, such as rollcall-0", name)
	}
	pod := Pod{set: parts[1], account: accountDir}
	pod.ordinal, _ = strconv.Atoi(parts[2]) // Nine digits fit.
	if host := os.Getenv("KUBERNETES_SERVICE_HOST"); host != "" {
		pod.server = net.JoinHostPort(host, os.Getenv("KUBERNETES_SERVICE_PORT"))
	}
	return pod, nil
}

// ScaledAway reports whether the StatefulSet goes on without this pod. One that
// is scaled to nothing, or deleted, is only switched off: its volumes stay.
func (p Pod) ScaledAway(ctx context.Context) (bool, error) {
	replicas, err := p.replicas(ctx)
	if err != nil {
		return false, fmt.Errorf("read the scale of the StatefulSet %s: %w", p.set, err)
	}
	return replicas > 0 && p.ordinal >= replicas, nil
}

func (p Pod) replicas(ctx context.Context) (int, error) {
	if p.server == "" {
		return 0, errors.New("KUBERNETES_SERVICE_HOST is not set")
	}
	namespace, errNamespace := os.ReadFile(filepath.Join(p.account, "namespace"))
	token, errToken := os.ReadFile(filepath.Join(p.account, "token"))
	trust, errTrust := certs.Client(certs.Files{CA: filepath.Join(p.account, "ca.crt")})
	if err := errors.Join(errNamespace, errToken, errTrust); err != nil {
		return 0, err
	}
	target := url.URL{Scheme: "https", Host: p.server, Path: "/apis/apps/v1/namespaces/" + strings.TrimSpace(string(namespace)) + "/statefulsets/" + p.set + "/scale"}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	client := http.Client{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return 0, nil
	} else if response.StatusCode != http.StatusOK {
		return 0, errors.New("the API server answered " + response.Status)
	}
	var scale struct{ Spec struct{ Replicas int } }
	err = json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(&scale)
	return scale.Spec.Replicas, err
}
