package deploy

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/rollcall-registry/rollcall/test/harness"
)

// everyOption turns on each part of the chart that is off by default.
const everyOption = "withoutRBAC=true,existingSecret=mine,tlsSecret=tls,publicMetrics=true,service.type=NodePort,service.port=80,replicas=5," +
	"backups.recipients={age1a},storage.className=fast,priorityClassName=high,nodeSelector.disk=ssd,podAnnotations.a=b,service.annotations.a=b," +
	"extraArgs={--log-format=json},extraEnv[0].name=A,extraEnv[0].value=b,imagePullSecrets[0].name=pull,tolerations[0].operator=Exists"

type probe struct {
	HTTPGet struct{ Path string } `yaml:"httpGet"`
}

// An object has the fields of any kind that the tests look at.
type object struct {
	Data map[string]string
	Spec struct {
		Replicas       int
		ServiceName    string `yaml:"serviceName"`
		MaxUnavailable int    `yaml:"maxUnavailable"`
		Ports          []struct {
			Port     int
			NodePort int `yaml:"nodePort"`
		}
		Template struct {
			Spec struct {
				Containers []struct {
					Args []string
					Env  []struct {
						Name      string
						ValueFrom struct {
							Secret struct {
								Name, Key string
								Optional  bool
							} `yaml:"secretKeyRef"`
							ConfigMap struct{ Name, Key string } `yaml:"configMapKeyRef"`
						} `yaml:"valueFrom"`
					}
					Liveness  probe `yaml:"livenessProbe"`
					Readiness probe `yaml:"readinessProbe"`
				}
			}
		}
	}
	Kind     string
	Metadata struct{ Name string }
	// text is the whole object.
	text string
}

// A rendering holds a chart's objects by kind and name.
type rendering map[string]object

func chartFlags(values string) []string {
	return []string{harness.Path("deploy", "helm", "rollcall"), "--namespace", "infra", "--set", "image=rollcall:test," + values}
}

func render(t *testing.T, values string) rendering {
	run(t, "", append([]string{"helm", "lint", "--strict"}, chartFlags(values)...)...)
	documents := yaml.NewDecoder(strings.NewReader(run(t, "", append([]string{"helm", "template", "rollcall"}, chartFlags(values)...)...)))
	objects := rendering{}
	for {
		var document yaml.Node
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects
		}
		require.NoError(t, err)
		text, err := yaml.Marshal(&document)
		require.NoError(t, err)
		o := object{text: string(text)}
		require.NoError(t, document.Decode(&o))
		objects[o.Kind+"/"+o.Metadata.Name] = o
	}
}

func (r rendering) secret(t *testing.T, name, key string) string {
	value, err := base64.StdEncoding.DecodeString(r["Secret/"+name].Data[key])
	require.NoError(t, err)
	return string(value)
}

// pods does the StatefulSet's part.
func (r rendering) pods(t *testing.T) (pods []*container) {
	for i := range r["StatefulSet/rollcall"].Spec.Replicas {
		pods = append(pods, r.pod(t, i))
	}
	return pods
}

func (r rendering) pod(t *testing.T, i int) *container {
	name := fmt.Sprint("rollcall-", i)
	c := newContainer(t, name+"."+r["StatefulSet/rollcall"].Spec.ServiceName+".infra.svc.cluster.local")
	c.args, c.env = r.args(name), r.env(t, i)
	return c
}

// env is what a pod gets when it starts. A variable that is no Secret's or ConfigMap's is its name.
func (r rendering) env(t *testing.T, i int) []string {
	env := strings.Fields(instruction(t, "ENV"))
	for _, variable := range r["StatefulSet/rollcall"].Spec.Template.Spec.Containers[0].Env {
		secret, plain := variable.ValueFrom.Secret, variable.ValueFrom.ConfigMap
		if secret.Name != "" && r.secret(t, secret.Name, secret.Key) == "" {
			require.True(t, secret.Optional, variable.Name)
			continue
		}
		env = append(env, variable.Name+"="+cmp.Or(r.secret(t, secret.Name, secret.Key), r["ConfigMap/"+plain.Name].Data[plain.Key], fmt.Sprint("rollcall-", i)))
	}
	return env
}

func (r rendering) podTemplate() string {
	_, template, _ := strings.Cut(r["StatefulSet/rollcall"].text, "template:")
	return template
}

func (r rendering) args(pod string) (args []string) {
	for _, arg := range r["StatefulSet/rollcall"].Spec.Template.Spec.Containers[0].Args {
		args = append(args, strings.ReplaceAll(arg, "$(POD_NAME)", pod))
	}
	return args
}

func (p probe) on(c *container) error {
	response, err := http.Get("http://" + c.ip + ":8848" + p.HTTPGet.Path)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}

func TestTheChartPairsItsPorts(t *testing.T) {
	t.Parallel()
	chart := render(t, everyOption)
	ports := chart["Service/rollcall"].Spec.Ports
	require.Equal(t, "[{1080 31848} {80 30848}]", fmt.Sprint(ports))
	require.Equal(t, 1, chart["PodDisruptionBudget/rollcall"].Spec.MaxUnavailable)
	require.NotContains(t, chart, "Secret/rollcall")
	require.NotContains(t, chart, "Role/rollcall")
}

func TestTheChartsPodsFormAClusterMoveAndRestore(t *testing.T) {
	t.Parallel()
	chart := render(t, "replicas=3")
	pods, password := chart.pods(t), chart.secret(t, "rollcall", "admin-password")
	probes := chart["StatefulSet/rollcall"].Spec.Template.Spec.Containers[0]

	startAll(pods[0])
	harness.Eventually(t, "the first pod to be alive", func() error { return probes.Liveness.on(pods[0]) })
	require.Error(t, probes.Readiness.on(pods[0]), "alone it must not found a cluster")
	startAll(pods...)
	pods[0].awaitMembers(password, 3)
	require.NoError(t, probes.Readiness.on(pods[0]))
	pods[1].await(password, "good", "config", "put", "cart")
	pods[2].awaitBackup()
	require.Contains(t, pods[0].await(password, "", "cluster", "status"), "sealed:")

	// All are rescheduled at once, each to the address that another had.
	for _, c := range pods {
		c.Kill()
	}
	pods[0].ip, pods[1].ip, pods[2].ip = pods[1].ip, pods[2].ip, pods[0].ip
	startAll(pods...)
	pods[0].awaitMembers(password, 3)

	// The restore of docs/install.md.
	backup := pods[1].await(password, "", "backup", "-")
	pods[1].await(password, "bad", "config", "put", "cart")
	pods[0].await(password, backup, "restore", "-", "--data-dir", "/var/lib/rollcall/restored")
	upgraded := render(t, "storage.directory=restored")
	for i, c := range pods {
		c.Kill()
		c.args = upgraded.args(fmt.Sprint("rollcall-", i))
	}
	startAll(pods...)
	pods[0].awaitMembers(password, 3)
	require.Equal(t, "good", pods[2].await(password, "", "config", "get", "cart"))
}
