package wire

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Names of the message types. A response's name does not always follow from its request's.
const (
	TypeErrorResponse       = "ErrorResponse"
	TypeServerCheck         = "ServerCheckRequest"
	TypeServerCheckResponse = "ServerCheckResponse"
	TypeConnectionSetup     = "ConnectionSetupRequest"
	TypeSetupAck            = "SetupAckRequest"
	TypeHealthCheck         = "HealthCheckRequest"
	TypeClientDetection     = "ClientDetectionRequest"

	TypeInstance           = "InstanceRequest"
	TypeBatchInstance      = "BatchInstanceRequest"
	TypePersistentInstance = "PersistentInstanceRequest"
	TypeSubscribeService   = "SubscribeServiceRequest"
	TypeServiceQuery       = "ServiceQueryRequest"
	TypeServiceList        = "ServiceListRequest"
	TypeNotifySubscriber   = "NotifySubscriberRequest"

	TypeConfigQuery        = "ConfigQueryRequest"
	TypeConfigPublish      = "ConfigPublishRequest"
	TypeConfigRemove       = "ConfigRemoveRequest"
	TypeConfigBatchListen  = "ConfigBatchListenRequest"
	TypeConfigChangeNotify = "ConfigChangeNotifyRequest"
)

// Result and error codes of the gRPC protocol.
const (
	CodeOK           = 200
	CodeNotReady     = 300 // In an ErrorResponse.
	CodeNoSuchConfig = 300 // In a ConfigQueryResponse.
	CodeUnregistered = 301
	CodeNoHandler    = 302
	CodeBadParameter = 400
	CodeForbidden    = 403
	CodeFailed       = 500
	CodeUnreadable   = 502
	CodeOverLimit    = 503
)

// A Response is the part that every answer and acknowledgement has. The SDKs
// disagree on which of the first three fields tells success, so all are sent.
type Response struct {
	ResultCode int    `json:"resultCode"`
	ErrorCode  int    `json:"errorCode"`
	Success    bool   `json:"success"`
	Message    string `json:"message,omitempty"`
	RequestID  string `json:"requestId,omitempty"`
}

// OK returns the envelope of a success.
func OK() Response { return Response{ResultCode: CodeOK, Success: true} }

// Failure returns the envelope of a failure.
func Failure(code int, message string) Response {
	return Response{ResultCode: CodeFailed, ErrorCode: code, Message: message}
}

// A RefusalError is an answer that reports a failure.
type RefusalError struct {
	Type string // TypeErrorResponse, or the response type of a typed failure.
	Response
}

func (r *RefusalError) Error() string {
	return fmt.Sprintf("%s %d: %.1000s", cmp.Or(r.Type, "refused with code"), r.ErrorCode, r.Message)
}

// Outcome returns nil if the body of an answer reports success.
func Outcome(responseType string, body []byte) error {
	refusal := &RefusalError{Type: responseType}
	if err := Unmarshal(body, &refusal.Response); err != nil || refusal.ResultCode == CodeOK {
		return err
	}
	return refusal
}

// ErrorCode returns the code of a RefusalError, or 0 for any other error.
func ErrorCode(err error) int {
	if refusal, ok := errors.AsType[*RefusalError](err); ok {
		return refusal.ErrorCode
	}
	return 0
}

// ResponseType names the ack of a push.
func ResponseType(pushType string) string {
	return strings.TrimSuffix(pushType, "Request") + "Response"
}

// A Push is the part that every request from server to client has.
type Push struct {
	RequestID string    `json:"requestId,omitempty"`
	Headers   StringMap `json:"headers"`
	Module    string    `json:"module"`
}

// ServerCheckResponse opens the handshake.
type ServerCheckResponse struct {
	Response
	ConnectionID              string `json:"connectionId"`
	SupportAbilityNegotiation bool   `json:"supportAbilityNegotiation"`
}

// ConnectionSetupRequest is the first message on the stream.
type ConnectionSetupRequest struct {
	ClientVersion string    `json:"clientVersion"`
	Tenant        string    `json:"tenant"`
	Labels        StringMap `json:"labels"`
	// AbilityTable is nil if absent. An empty table still asks for a SetupAckRequest.
	AbilityTable map[string]bool `json:"abilityTable,omitzero"`
}

// SetupAckRequest tells a client what the server can do. It gets no answer.
type SetupAckRequest struct {
	Push
	AbilityTable map[string]bool `json:"abilityTable"`
}

// Service names a service in a naming request.
type Service struct {
	Namespace   string `json:"namespace"`
	GroupName   string `json:"groupName"`
	ServiceName string `json:"serviceName"`
}

// Values of InstanceRequest.Type.
const (
	Register      = "registerInstance"
	Deregister    = "deregisterInstance"
	BatchRegister = "batchRegisterInstance"
)

// InstanceRequest is also the body of a PersistentInstanceRequest and, with
// Instances in place of Instance, of a BatchInstanceRequest.
type InstanceRequest struct {
	Service
	Type      string     `json:"type"`
	Instance  *Instance  `json:"instance,omitzero"`
	Instances []Instance `json:"instances,omitzero"`
}

// SubscribeServiceRequest starts or ends a subscription.
type SubscribeServiceRequest struct {
	Service
	Subscribe bool   `json:"subscribe"`
	Clusters  string `json:"clusters"`
}

// ServiceQueryRequest asks for a service's instances once.
type ServiceQueryRequest struct {
	Service
	Cluster     string `json:"cluster"` // A comma list, in spite of its name.
	HealthyOnly bool   `json:"healthyOnly"`
}

// ServiceInfoMessage is a SubscribeServiceResponse, a QueryServiceResponse or a
// NotifySubscriberRequest, as a client reads it.
type ServiceInfoMessage struct {
	ServiceInfo ServiceInfo `json:"serviceInfo"`
}

// ServiceListRequest asks for a page of the service names in one group.
type ServiceListRequest struct {
	Service
	PageNo   int `json:"pageNo"`
	PageSize int `json:"pageSize"`
}

// ServiceListResponse answers a ServiceListRequest.
type ServiceListResponse struct {
	Response
	Count        int      `json:"count"`
	ServiceNames []string `json:"serviceNames"`
}

// Config names a config, with the tenant spelt as the client spells it.
type Config struct {
	DataID string `json:"dataId"`
	Group  string `json:"group"`
	Tenant string `json:"tenant"`
}

// ConfigRequest is a ConfigQueryRequest or a ConfigRemoveRequest.
type ConfigRequest struct {
	Config
	Tag string `json:"tag,omitempty"`
}

// ConfigQueryResponse carries a config. Nacos's field "tag" is left out: the Go
// and Python SDKs declare it a boolean and fail on any string.
type ConfigQueryResponse struct {
	Response
	Content          string  `json:"content"`
	MD5              string  `json:"md5"`
	ContentType      string  `json:"contentType"`
	EncryptedDataKey *string `json:"encryptedDataKey,omitzero"`
	LastModified     int64   `json:"lastModified"`
	Beta             bool    `json:"beta"`
}

// ConfigPublishRequest writes a config.
type ConfigPublishRequest struct {
	Config
	Content     string    `json:"content"`
	CasMD5      string    `json:"casMd5,omitempty"`
	AdditionMap StringMap `json:"additionMap"`
}

// ConfigListenContext is one listened config and the digest that the client holds.
type ConfigListenContext struct {
	Config
	MD5 string `json:"md5"`
}

// ConfigBatchListenRequest adds to or removes from a connection's listened configs.
type ConfigBatchListenRequest struct {
	Listen   *bool                 `json:"listen,omitzero"` // Absent means true.
	Contexts []ConfigListenContext `json:"configListenContexts"`
}

// ConfigChangeBatchListenResponse lists the configs that the client should fetch.
type ConfigChangeBatchListenResponse struct {
	Response
	ChangedConfigs []Config `json:"changedConfigs"`
}

// ConfigChangeNotifyRequest hints that a config changed.
type ConfigChangeNotifyRequest struct {
	Push
	DataID string `json:"dataId"`
	Group  string `json:"group"`
	Tenant string `json:"tenant,omitempty"`
}

// An Instance is one provider's address. No field is omitted when it is zero:
// Java and Python would read an absent weight as 1 and an absent flag as true.
type Instance struct {
	InstanceID  string    `json:"instanceId"`
	IP          string    `json:"ip"`
	Port        int       `json:"port"`
	Weight      float64   `json:"weight"`
	Healthy     bool      `json:"healthy"`
	Enabled     bool      `json:"enabled"`
	Ephemeral   bool      `json:"ephemeral"`
	ClusterName string    `json:"clusterName"`
	ServiceName string    `json:"serviceName"` // group@@name in answers.
	Metadata    StringMap `json:"metadata"`
}

// NewInstance returns an instance with Nacos's defaults.
func NewInstance(ip string, port int) Instance {
	return Instance{IP: ip, Port: port, Weight: 1, Healthy: true, Enabled: true, Ephemeral: true, ClusterName: "DEFAULT"}
}

// Addr returns the instance's ip:port.
func (i *Instance) Addr() string { return net.JoinHostPort(i.IP, strconv.Itoa(i.Port)) }

// UnmarshalJSONFrom gives absent fields Nacos's defaults, not Go's zero values.
func (i *Instance) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	type fields Instance
	*i = NewInstance("", 0)
	return json.UnmarshalDecode(dec, (*fields)(i))
}

// ServiceInfo is a service's complete list of instances, as a client reads it.
// The server writes it with nacos.List.
type ServiceInfo struct {
	Name                     string     `json:"name"`
	GroupName                string     `json:"groupName"`
	Clusters                 string     `json:"clusters"`
	CacheMillis              int        `json:"cacheMillis"`
	LastRefTime              int64      `json:"lastRefTime"`
	ReachProtectionThreshold bool       `json:"reachProtectionThreshold"`
	Hosts                    []Instance `json:"hosts"`
}
