package bridge

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"sync"

	"github.com/google/renameio/v2/maybe"
)

const stateVersion = 1

// agreements are what both servers had when they were last seen to be equal. They
// tell which server has changed since. Without them the bridge reports a
// difference and leaves it, so a lost file loses no data.
type agreements struct {
	Version int `json:"version"`
	// Configs are md5s, by key.
	Configs map[string]string `json:"configs"`
	// Instances are the persistent ones, by service and address.
	Instances map[string]agreed `json:"instances"`
}

// state is the file of agreements.
type state struct {
	path string

	mu      sync.Mutex
	current agreements
	saved   []byte
}

// loadState also writes the file, so that a wrong path fails at the start.
func loadState(path string) (*state, error) {
	s := &state{path: path, current: agreements{Version: stateVersion}}
	text, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, err
	case json.Unmarshal(text, &s.current) != nil || !bytes.Contains(text, []byte(`"configs"`)):
		return nil, fmt.Errorf("%s is damaged, or is not a bridge's state: move it away to start without one", path)
	case s.current.Version != stateVersion:
		return nil, fmt.Errorf("%s has format %d, and this Rollcall knows only %d", path, s.current.Version, stateVersion)
	}
	return s, s.update(func(*agreements) {})
}

// read returns copies of the agreements.
func (s *state) read() (configs map[string]string, instances map[string]agreed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	configs, instances = map[string]string{}, map[string]agreed{}
	maps.Copy(configs, s.current.Configs)
	maps.Copy(instances, s.current.Instances)
	return configs, instances
}

// update changes the agreements, and saves them if that made a difference.
func (s *state) update(change func(*agreements)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.current)
	text, err := json.Marshal(s.current)
	if err != nil || bytes.Equal(text, s.saved) {
		return err
	}
	if err := maybe.WriteFile(s.path, text, 0o600); err != nil {
		return fmt.Errorf("save the bridge's state in %s: %w", s.path, err)
	}
	s.saved = text
	return nil
}

// save is update for a round, which goes on whatever comes of it.
func (s *state) save(found problems, change func(*agreements)) {
	if s.update(change) != nil {
		found[s.path] = "the state cannot be saved"
	}
}
