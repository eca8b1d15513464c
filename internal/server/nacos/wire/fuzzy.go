package wire

// Names of the message types of Nacos 3's fuzzy watch and lock.
const (
	TypeNamingFuzzyWatch  = "NamingFuzzyWatchRequest"
	TypeNamingFuzzySync   = "NamingFuzzyWatchSyncRequest"
	TypeNamingFuzzyChange = "NamingFuzzyWatchChangeNotifyRequest"
	TypeConfigFuzzyWatch  = "ConfigFuzzyWatchRequest"
	TypeConfigFuzzySync   = "ConfigFuzzyWatchSyncRequest"
	TypeConfigFuzzyChange = "ConfigFuzzyWatchChangeNotifyRequest"
	TypeLockOperation     = "LockOperationRequest"
)

// Error codes of a fuzzy watch, which the SDK reports to the application.
const (
	CodeTooManyPatterns = 50310
	CodeTooManyMatches  = 50311
)

// FuzzyWatchRequest starts, renews or ends a watch on services or on configs.
type FuzzyWatchRequest struct {
	GroupKeyPattern   string   `json:"groupKeyPattern"` // namespace>>group>>name
	WatchType         string   `json:"watchType"`       // WATCH or CANCEL_WATCH
	ReceivedGroupKeys []string `json:"receivedGroupKeys"`
	Initializing      bool     `json:"initializing"`
}

// FuzzyChange says that a service or a config appeared or went.
type FuzzyChange struct {
	ServiceKey  string `json:"serviceKey,omitempty"` // namespace@@group@@service
	GroupKey    string `json:"groupKey,omitempty"`   // dataId+group+tenant
	ChangedType string `json:"changedType,omitempty"`
	// ChangeType takes the place of ChangedType in the push of a single config.
	ChangeType string `json:"changeType,omitempty"`
}

// FuzzyChangeRequest pushes one change.
type FuzzyChangeRequest struct {
	Push
	FuzzyChange
	SyncType string `json:"syncType,omitempty"`
}

// FuzzySyncRequest pushes a batch of the keys that a client lacks.
type FuzzySyncRequest struct {
	Push
	GroupKeyPattern string        `json:"groupKeyPattern"`
	SyncType        string        `json:"syncType"`
	Contexts        []FuzzyChange `json:"contexts,omitzero"`
	TotalBatch      int           `json:"totalBatch"`
	CurrentBatch    int           `json:"currentBatch"`
}

// LockOperationRequest takes or frees a lock.
type LockOperationRequest struct {
	Operation string       `json:"lockOperationEnum"` // ACQUIRE or RELEASE
	Lock      LockInstance `json:"lockInstance"`
}

// LockInstance names a lock.
type LockInstance struct {
	Key      string `json:"key"`
	LockType string `json:"lockType"`
	// ExpiredTime is a duration in milliseconds, in spite of its name.
	ExpiredTime *int64 `json:"expiredTime,omitzero"`
}

// LockOperationResponse says whether the lock was taken, or freed.
type LockOperationResponse struct {
	Response
	Result bool `json:"result"`
}
