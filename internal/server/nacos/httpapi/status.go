package httpapi

import (
	"net/http"
)

const notReady = "this node does not have its data yet, or is stopping"

func liveness(r *request) (any, error) {
	if r.dialect == v1 {
		return "OK", nil
	}
	return "ok", nil
}

func readiness(r *request) (any, error) {
	if why := r.server.opts.Unready(); why != nil {
		r.giveReason(why.Error())
	}
	switch {
	case r.server.opts.Ready():
		return liveness(r)
	case r.dialect == v1:
		return textReply(http.StatusInternalServerError, notReady), nil
	}
	// Nacos's v2 says this with status 200, which would make a probe on it useless.
	return jsonReply(http.StatusInternalServerError, result{Code: 30000, Message: new(notReady)}), nil
}

// status answers what 1.x SDKs and Spring's health checks ask.
func status(r *request) (any, error) {
	if !r.server.opts.Ready() {
		return jsonReply(http.StatusServiceUnavailable, object{"status": "DOWN"}), nil
	}
	return object{"status": "UP"}, nil
}

// alive is liveness in Spring's words.
func alive(*request) (any, error) { return object{"status": "UP"}, nil }

func statusWord(r *request) (any, error) {
	if !r.server.opts.Ready() {
		return "DOWN:" + notReady, nil
	}
	return "UP", nil
}
