package apiclient

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"github.com/rollcall-registry/rollcall/internal/base/version"
)

// newRequest writes the request of an operation as huma reads it.
func newRequest(ctx context.Context, server, route string, in any) (*http.Request, error) {
	value := reflect.ValueOf(in)
	header := http.Header{"User-Agent": {"rollcall/" + version.String()}}
	var body []byte
	if field := value.FieldByName("RawBody"); field.IsValid() {
		body = field.Bytes()
		header.Set("Content-Type", "application/octet-stream")
	} else if field := value.FieldByName("Body"); field.IsValid() {
		var err error
		if body, err = json.Marshal(field.Interface()); err != nil {
			return nil, err
		}
		header.Set("Content-Type", "application/json")
	}
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(ctx, method, server+"/api/v1"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header, request.URL.RawQuery = header, parameters(value).Encode()
	return request, nil
}

// parameters leaves out blank text, and a zero that the server assumes anyway.
func parameters(request reflect.Value) url.Values {
	query := url.Values{}
	for _, field := range reflect.VisibleFields(request.Type()) {
		name, value := field.Tag.Get("query"), request.FieldByIndex(field.Index)
		if name == "" || value.IsZero() && field.Tag.Get("default") == "" {
			continue
		}
		var items []string
		if value.Kind() == reflect.Slice {
			for _, item := range value.Seq2() {
				items = append(items, fmt.Sprint(item))
			}
		} else {
			items = []string{fmt.Sprint(value)}
		}
		if text := strings.Join(items, ","); text != "" {
			query.Set(name, text)
		}
	}
	return query
}
