package auth

import (
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/tenantry/tenantry/internal/textfile"
)

// Source is a rules file and the last good rules read from it. It is safe for concurrent use.
type Source struct {
	path  string
	rules atomic.Pointer[Rules]

	mu sync.Mutex
	// seen is the digest of what the last look found, or why it could not read the file.
	seen string
}

// OpenRules reads a rules file, which must be good.
func OpenRules(path string) (*Source, error) {
	s := &Source{path: path}
	if _, err := s.Reload(); err != nil {
		return nil, err
	}
	return s, nil
}

// Rules returns the rules in force.
func (s *Source) Rules() *Rules { return s.rules.Load() }

// Reload reports whether other rules came into force. A bad file leaves the old
// ones, and is an error only the first time. It compares contents, since a file's
// time and size can stay the same through an edit, and parses only what is new.
func (s *Source) Reload() (changed bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	text, err := s.read()
	found := digest(text)
	if err != nil {
		found = err.Error()
	}
	if found == s.seen {
		return false, nil
	}
	s.seen = found
	if current := s.Rules(); err != nil || (current != nil && current.digest == found) {
		return false, err
	}
	rules, err := ParseRules(s.path, text)
	if err != nil {
		return false, err
	}
	s.rules.Store(rules)
	return true, nil
}

func (s *Source) read() ([]byte, error) {
	file, err := os.Open(s.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, textfile.MaxSize+1))
}
