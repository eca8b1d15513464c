package differential

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync"
	"testing/fstest"

	"go.yaml.in/yaml/v3"
)

// comparedHeaders are the response headers that clients read.
var comparedHeaders = []string{
	"Authorization", "Config-Type", "Content-Disposition", "Content-MD5", "Encrypted-Data-Key",
	"isBeta", "Last-Modified", "Probe-Modify-Response", "Probe-Modify-Response-New", "Vipserver-Tag",
}

func (s *session) callHTTP(ctx context.Context, r request) (answer, error) {
	req, err := s.newRequest(ctx, r)
	if err != nil {
		return answer{}, err
	}
	return s.roundTrip(req)
}

func (s *session) callLater(ctx context.Context, r request) error {
	req, err := s.newRequest(ctx, r)
	if err != nil {
		return err
	}
	s.background = sync.OnceValues(func() (answer, error) { return s.roundTrip(req) })
	go s.background() //nolint:errcheck // The step that awaits it gets the error.
	return nil
}

func (s *session) newRequest(ctx context.Context, r request) (*http.Request, error) {
	contentType, body, err := bodyOf(r)
	if err != nil {
		return nil, err
	}
	target, query, _ := strings.Cut(r.argument, "?")
	req, err := http.NewRequestWithContext(ctx, r.verb, "http://"+s.server.Addr+"/nacos"+target, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.URL.RawQuery = escapeForm(query)
	req.Header.Set("Accept", "*/*")
	if contentType != "" {
		req.Header.Set("Content-Type", contentType)
	}
	for _, header := range r.all("header") {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	return req, nil
}

func bodyOf(r request) (contentType, body string, err error) {
	for _, option := range r.options {
		switch name, value := option[0], option[1]; name {
		case "form":
			return "application/x-www-form-urlencoded;charset=UTF-8", escapeForm(value), nil
		case "json":
			return "application/json", value, nil
		case "zip":
			return zipUpload(value)
		}
	}
	return "", "", nil
}

// escapeForm escapes the values of a form, but for the escapes that it has.
func escapeForm(form string) string {
	pairs := strings.Split(form, "&")
	for i, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok {
			pairs[i] = name + "=" + strings.ReplaceAll(url.QueryEscape(value), "%25", "%")
		}
	}
	return strings.Join(pairs, "&")
}

// zipUpload packs a JSON object of names and contents as the form field "file".
func zipUpload(object string) (contentType, body string, err error) {
	var contents map[string]string
	if err := json.Unmarshal([]byte(object), &contents); err != nil {
		return "", "", err
	}
	files := fstest.MapFS{}
	for name, content := range contents {
		files[name] = &fstest.MapFile{Data: []byte(content)}
	}
	var upload strings.Builder
	form := multipart.NewWriter(&upload)
	part, err := form.CreateFormFile("file", "configs.zip")
	if err != nil {
		return "", "", err
	}
	archive := zip.NewWriter(part)
	if err := archive.AddFS(files); err != nil {
		return "", "", err
	}
	_, _ = archive.Close(), form.Close() // A strings.Builder takes every write.
	return form.FormDataContentType(), upload.String(), nil
}

func (s *session) roundTrip(req *http.Request) (answer, error) {
	resp, err := s.client.Do(req)
	if err != nil && strings.Contains(err.Error(), "malformed HTTP status") { // Nacos 2.5 sends 0 for some errors.
		return answer{status: "malformed", kind: "-"}, nil
	}
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return answer{}, err
	}
	a := answer{status: strconv.Itoa(resp.StatusCode), kind: "-", body: string(body), headers: map[string]any{}}
	for _, name := range comparedHeaders {
		if values := resp.Header.Values(name); len(values) > 0 {
			a.headers[name] = values[0]
		}
	}
	if mediaType, _, err := mime.ParseMediaType(resp.Header.Get("Content-Type")); err == nil && len(body) > 0 {
		a.kind = path.Base(mediaType)
	}
	switch {
	case bytes.HasPrefix(body, []byte("PK")):
		a.body, err = unzip(body)
	case bytes.IndexAny(body, "{[") == 0 && json.Valid(body): // Clients compare other bodies byte for byte.
		err = newDecoder(body).Decode(&a.body)
	}
	return a, err
}

// unzip returns the contents of an export by name, with its YAML index decoded.
func unzip(data []byte) (map[string]any, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	contents := map[string]any{}
	for _, file := range archive.File {
		content, err := fs.ReadFile(archive, file.Name)
		if err != nil {
			return nil, err
		}
		var value any = string(content)
		if file.Name == ".metadata.yml" {
			value = nil
			if err := yaml.Unmarshal(content, &value); err != nil {
				return nil, err
			}
		}
		contents[file.Name] = value
	}
	return contents, nil
}
