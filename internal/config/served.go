package config

import "github.com/rollcall-registry/rollcall/internal/base/memo"

// Served is a document that the applications which ask for it share. It never changes.
type Served struct {
	Document
	// Memo is where doors keep their encodings.
	Memo memo.Table
}

type servedKey struct{ version uint64 }

// Serve is Read for applications, which ask for the same few versions again and again.
func (s *Store) Serve(key Key, pick func(*Config) *Version) (*Served, error) {
	read := func() (*Served, error) {
		doc, err := s.Read(key, pick)
		return &Served{Document: doc}, err
	}
	if c := s.installed(key); c != nil {
		if v := pick(c.Config); v != nil {
			shared := memo.Get(&c.memo, servedKey{v.ID}, func() *Served {
				served, _ := read() // After a failure the ID differs, and the read below reports it.
				return served
			})
			if shared.ID == v.ID && shared.Content != "" {
				return shared, nil
			}
		}
	}
	return read()
}
