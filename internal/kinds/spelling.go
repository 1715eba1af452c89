package kinds

import (
	"encoding/json"
	"strings"

	"github.com/tenantry/tenantry/internal/params/rawjson"
)

// spelling is how one side wrote a field. Normal forms are often in lower case, which is not how anyone wrote them.
type spelling struct {
	// whole is the field as written, if it is a text. Its normal form may differ in more than case.
	whole        json.RawMessage
	names, texts words
}

// words has how each word was written, by itself and by its lower case.
type words map[string]string

// add keeps the same one of several spellings whatever their order, and a word that was written in lower case stays so.
func (w words) add(word string) {
	lower := strings.ToLower(word)
	if known, ok := w[lower]; !ok || (known != lower && word < known) {
		w[lower] = word
	}
	w[word] = word
}

func (w words) of(normal string) string {
	if written, ok := w[normal]; ok {
		return written
	}
	return normal
}

func (f *field) spelling(object flattened) spelling {
	s, written := spelling{names: words{}, texts: words{}}, f.raw(object)
	if isEmpty(written) {
		written = json.RawMessage(f.absent)
	}
	tree, _ := rawjson.Decode(written) // what is left out has no words
	if _, isText := tree.(string); isText {
		s.whole = encode(tree)
	}
	s.learn(tree)
	return s
}

func (s spelling) learn(tree any) {
	switch value := tree.(type) {
	case string:
		s.texts.add(value)
	case []any:
		for _, entry := range value {
			s.learn(entry)
		}
	case map[string]any:
		for name, member := range value {
			s.names.add(name)
			s.learn(member)
		}
	}
}

// show returns a piece of the field's normal form as it was written. Its keys are sorted, since
// a plan's hash covers it and ARM's order of keys varies.
func (s spelling) show(normal json.RawMessage) json.RawMessage {
	tree, err := rawjson.Decode(normal)
	if err != nil {
		return normal
	}
	if _, isText := tree.(string); isText && s.whole != nil {
		return s.whole
	}
	return encode(s.respell(tree))
}

func (s spelling) respell(tree any) any {
	switch value := tree.(type) {
	case string:
		return s.texts.of(value)
	case []any:
		for i := range value {
			value[i] = s.respell(value[i])
		}
	case map[string]any:
		spelled := make(map[string]any, len(value))
		for name, member := range value {
			spelled[s.names.of(name)] = s.respell(member)
		}
		return spelled
	}
	return tree
}
