package wire

// A Login is the answer to a login.
type Login struct {
	Token    string `json:"accessToken"`
	TTL      int    `json:"tokenTtl"` // Seconds.
	Admin    bool   `json:"globalAdmin"`
	Username string `json:"username"`
}

// A Selector is a service's rule for which instances a caller is shown.
type Selector struct {
	Type        string `json:"type"`
	Expression  string `json:"expression,omitempty"`
	ContextType string `json:"contextType"`
}

// A Checker is a cluster's health check.
type Checker struct {
	Type     string `json:"type"`
	Path     string `json:"path"`
	Headers  string `json:"headers"`
	Expected int    `json:"expectedResponseCode"`
	User     string `json:"user"`
	Password string `json:"pwd"`
	Command  string `json:"cmd"`
}

// ExtInfo is what a row of the history holds beside the content, from Nacos 2.5 on.
type ExtInfo struct {
	Type        string `json:"type,omitempty"`
	User        string `json:"src_user,omitempty"`
	Description string `json:"c_desc,omitempty"`
	Use         string `json:"c_use,omitempty"`
	Effect      string `json:"effect,omitempty"`
	Schema      string `json:"c_schema,omitempty"`
	Tags        string `json:"config_tags,omitempty"`
}
