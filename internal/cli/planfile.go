package cli

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tenantry/tenantry/internal/params/rawjson"
)

const (
	// planMarker is the key by which a saved plan is known, whatever its file is called.
	planMarker  = "tenantryPlan"
	planVersion = 1
	// maxPlanSize is far above a request file's limit, since one plan holds many of those.
	maxPlanSize = 256 << 20
)

// planFile is what --out saves. It has either requests or a rollout.
type planFile struct {
	Version  float64      `json:"tenantryPlan"`
	Requests []savedEntry `json:"requests,omitzero"`
	Rollout  *savedEntry  `json:"rollout,omitzero"`
	// Checksum covers all else. The service's hashes would not show a dropped request, or another reason.
	Checksum string `json:"checksum,omitzero"`
}

// savedEntry is an entry as it was planned, with the types of its YAML values settled.
type savedEntry struct {
	Source   string          `json:"source"`
	PlanHash string          `json:"planHash"`
	Body     json.RawMessage `json:"body"`
}

func (e *entry) saved() savedEntry { return savedEntry{e.place(), e.planHash, e.json} }
func (e savedEntry) entry() *entry {
	return &entry{source: e.Source, planHash: e.PlanHash, json: e.Body}
}

func planFileOf(entries []*entry) *planFile {
	file := &planFile{Requests: []savedEntry{}}
	for _, e := range entries {
		file.Requests = append(file.Requests, e.saved())
	}
	return file
}

// checksumOf goes by the values, so that other line ends, spacing or order of keys do no harm.
func checksumOf(file json.RawMessage) string {
	members, _ := rawjson.Members(file)
	delete(members, "checksum")
	sum := sha256.Sum256([]byte(rawjson.Key(rawjson.Encode(members))))
	return hex.EncodeToString(sum[:])
}

func (f planFile) write(name string) error {
	f.Version = planVersion
	f.Checksum = checksumOf(rawjson.Encode(f))
	var indented strings.Builder
	if err := writeJSON(&indented, f); err != nil {
		return err
	}
	// In ASCII it survives a shell's code page.
	text := escape(indented.String(), func(r rune) bool { return r > '~' })
	if len(text) > maxPlanSize {
		return fmt.Errorf("%s: the plan is larger than %d MiB; plan fewer files at a time", name, maxPlanSize>>20)
	}
	// A parameter may hold a secret.
	return os.WriteFile(name, []byte(text), 0o600)
}

// clearPlanFile removes an earlier plan, so that a plan that fails leaves none to apply by mistake.
func clearPlanFile(name string, inputs []string) error {
	if name == "-" || slices.Contains(inputs, name) {
		return fmt.Errorf("--out %s: name a file of its own", name)
	}
	info, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("--out %s: this is not a file", name)
	}
	data, err := os.ReadFile(name)
	if err != nil || len(data) == 0 {
		return err
	}
	if !isPlan(asUTF8(data)) {
		return fmt.Errorf("--out %s: the file exists and is not a saved plan; name another", name)
	}
	return os.Remove(name)
}

// readInput returns a saved plan if the file is one, and otherwise its bytes.
func (s *session) readInput(name string) (*planFile, []byte, error) {
	source, err := s.open(name)
	if err != nil {
		return nil, nil, err
	}
	defer source.Close()
	data, err := io.ReadAll(io.LimitReader(source, maxPlanSize))
	if err != nil {
		return nil, nil, err
	}
	if text := asUTF8(data); isPlan(text) {
		file, err := parsePlan(text)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", displayName(name), err)
		}
		return file, nil, nil
	}
	return nil, data, nil
}

// asUTF8 undoes what PowerShell does to a file that passes through it.
func asUTF8(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // What is broken is then no plan, or fails its checksum.
	return text
}

var planStart = regexp.MustCompile(`^\s*\{\s*"` + planMarker + `"`)

func isPlan(text []byte) bool {
	if planStart.Match(text) {
		return true
	}
	if !bytes.Contains(text, []byte(planMarker)) {
		return false
	}
	members, _ := rawjson.Members(bytes.TrimSpace(text))
	return members[planMarker] != nil
}

var errPlanChanged = errors.New("the saved plan was edited or cut short; change the request files instead, and plan again")

func parsePlan(text []byte) (*planFile, error) {
	var file planFile
	err := json.Unmarshal(text, &file)
	switch {
	case file.Version > planVersion:
		return nil, errors.New("a newer tenantry saved this plan; apply it with that version, or plan again")
	case err != nil || file.Checksum != checksumOf(bytes.TrimSpace(text)):
		return nil, errPlanChanged
	}
	return &file, nil
}
