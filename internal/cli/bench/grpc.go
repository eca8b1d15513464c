package bench

import (
	"context"
	"strconv"

	"github.com/rollcall-registry/rollcall/internal/cli/bench/link"
	"github.com/rollcall-registry/rollcall/internal/server/nacos/wire"
)

// A registration is one instance as it is sent.
type registration struct {
	client      int
	service, ip string
	port        int
	metadata    string // JSON.
}

// A protocol makes the calls of many clients. A client's number is taken modulo
// how many there are.
type protocol interface {
	register(registration) error
	deregister(registration) error
	beat(registration) error
	query(client int, service string) ([]byte, error)
	publish(client int, dataID, content string) error
	read(client int, dataID string) (string, error)
	remove(client int, dataID string) error
}

// forbidden says whether a call was refused for want of rights, and so did nothing.
func forbidden(err error) bool { return wire.ErrorCode(err) == wire.CodeForbidden }

// sdks is the protocol of the 2.x and 3.x SDKs.
type sdks struct {
	conns []*link.Conn
	// The members that say where a service and a config live. Requests are put
	// together as text, which is the cheapest way.
	naming, config string
}

func (t *trial) newSDKs(conns []*link.Conn) *sdks {
	namespace := string(wire.MustMarshal(t.opts.Namespace))
	return &sdks{
		conns:  conns,
		naming: `"namespace":` + namespace + `,"groupName":"` + t.group + `"`,
		config: `"tenant":` + string(wire.MustMarshal(t.tenant())) + `,"group":"` + t.group + `"`,
	}
}

// tenant is the namespace as the SDKs spell it for configs.
func (t *trial) tenant() string {
	if t.opts.Namespace == "public" {
		return ""
	}
	return t.opts.Namespace
}

// connectSDKs connects at least n clients: one connection can hold only one instance of a service.
// Each node gets as many, so a client's number tells its node.
func (t *trial) connectSDKs(ctx context.Context, n int, module string) (*sdks, error) {
	nodes := len(t.target.Nodes)
	conns, err := t.connect(ctx, (max(n, t.ServiceSize)+nodes-1)/nodes*nodes, module, nil)
	return t.newSDKs(conns), err
}

// connectWriters is connectSDKs for a workload that needs a server with some state.
func (t *trial) connectWriters(ctx context.Context, module string) (*sdks, error) {
	clients, err := t.connectSDKs(ctx, t.Concurrency, module)
	if err == nil && t.fixedReply.Load() {
		err = errFixedReply
	}
	return clients, err
}

func (s *sdks) conn(client int) *link.Conn { return s.conns[client%len(s.conns)] }

func (s *sdks) aboutService(service, members string) []byte {
	return []byte(`{"headers":{},"module":"naming",` + s.naming + `,"serviceName":"` + service + `",` + members + `}`)
}

func (s *sdks) aboutConfig(dataID, members string) []byte {
	return []byte(`{"headers":{},"module":"config",` + s.config + `,"dataId":"` + dataID + `"` + members + `}`)
}

func (s *sdks) instance(verb string, r registration) error {
	_, err := s.conn(r.client).Call(wire.TypeInstance, s.aboutService(r.service,
		`"type":"`+verb+`","instance":{"ip":"`+r.ip+`","port":`+strconv.Itoa(r.port)+
			`,"weight":1.0,"healthy":true,"enabled":true,"ephemeral":true,"clusterName":"DEFAULT","metadata":`+r.metadata+`}`))
	return err
}

func (s *sdks) register(r registration) error { return s.instance(wire.Register, r) }

func (s *sdks) deregister(r registration) error {
	if s.conn(r.client).Err() != nil {
		return nil //nolint:nilerr // The instance goes with its connection.
	}
	return s.instance(wire.Deregister, r)
}

func (s *sdks) beat(r registration) error {
	_, err := s.conn(r.client).Call(wire.TypeHealthCheck, []byte(`{"headers":{},"module":"internal"}`))
	return err
}

func (s *sdks) query(client int, service string) ([]byte, error) {
	return s.conn(client).Call(wire.TypeServiceQuery, s.aboutService(service, `"cluster":"","healthyOnly":false,"udpPort":0`))
}

func (s *sdks) subscribeRequest(service int) []byte {
	return s.aboutService(serviceName(service), `"subscribe":true,"clusters":""`)
}

func (s *sdks) publish(client int, dataID, content string) error {
	members := `,"content":` + string(wire.MustMarshal(content)) + `,"additionMap":{"type":"text"}`
	_, err := s.conn(client).Call(wire.TypeConfigPublish, s.aboutConfig(dataID, members))
	return err
}

func (s *sdks) read(client int, dataID string) (string, error) {
	return contentOf(s.conn(client).Call(wire.TypeConfigQuery, s.aboutConfig(dataID, "")))
}

func contentOf(answer []byte, err error) (string, error) {
	var config struct {
		Content string `json:"content"`
	}
	if err == nil {
		err = wire.Unmarshal(answer, &config)
	}
	return config.Content, err
}

func (s *sdks) remove(client int, dataID string) error {
	_, err := s.conn(client).Call(wire.TypeConfigRemove, s.aboutConfig(dataID, ""))
	return err
}

// listenRequest says that a client holds the content with a digest.
func (s *sdks) listenRequest(dataID, md5 string) []byte {
	return []byte(`{"headers":{},"module":"config","listen":true,"configListenContexts":[{` +
		s.config + `,"dataId":"` + dataID + `","md5":"` + md5 + `"}]}`)
}
