package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"

	"golang.org/x/term"

	"github.com/tenantry/tenantry/client"
)

// unprintable runes could move the cursor, forge a line, or reorder or hide text.
func unprintable(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) }

// escape writes the chosen runes as JSON would.
func escape(text string, chosen func(rune) bool) string {
	if !strings.ContainsFunc(text, chosen) {
		return strings.ToValidUTF8(text, "\uFFFD")
	}
	var out strings.Builder
	for _, r := range text {
		if !chosen(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// cell writes a value on one line that is safe for a terminal. A nil pointer is empty.
func cell(value any) string {
	switch v := value.(type) {
	case json.RawMessage:
		return cell(string(v))
	case time.Time:
		return v.UTC().Format(time.RFC3339)
	case client.Actor:
		return cmp.Or(cell(v.Name), cell(v.ObjectID), cell(v.System))
	case client.Failure:
		return cell(describeFailure(v))
	case client.Labels:
		var pairs []string
		for _, key := range slices.Sorted(maps.Keys(v)) {
			pairs = append(pairs, key+"="+v[key])
		}
		return cell(pairs)
	}
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.Pointer && v.IsNil():
		return ""
	case v.Kind() == reflect.Pointer:
		return cell(v.Elem().Interface())
	case v.Kind() == reflect.Slice:
		cells := make([]string, v.Len())
		for i := range cells {
			cells[i] = cell(v.Index(i).Interface())
		}
		return strings.Join(cells, ", ")
	}
	return escape(fmt.Sprint(value), unprintable)
}

// writeLine is the one way to the terminal for text: each value passes through
// cell, so the layout takes them all as %s.
func writeLine(w io.Writer, layout string, values []any) {
	cells := make([]any, len(values))
	for i, value := range values {
		cells[i] = cell(value)
	}
	fmt.Fprintf(w, layout+"\n", cells...)
}

func (s *session) say(layout string, values ...any)  { writeLine(s.Stdout, layout, values) }
func (s *session) warn(layout string, values ...any) { writeLine(s.Stderr, layout, values) }

// aside is the session for what accompanies a result. Beside JSON, that goes to standard error.
func (s *session) aside() *session {
	if s.Output == outputJSON {
		return s.writingTo(s.Stderr)
	}
	return s
}

func (s *session) writingTo(w io.Writer) *session {
	other := *s
	other.Stdout = w
	return &other
}

// show prints a result as JSON, or else calls plain.
func (s *session) show(value any, plain func()) error {
	if s.Output == outputJSON {
		return writeJSON(s.Stdout, value)
	}
	plain()
	return nil
}

func writeJSON(w io.Writer, value any) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(w, escape(encoded.String(), func(r rune) bool { return r > '~' && unprintable(r) }))
	return err
}

func listOf[T any](values []T) client.Page[T] {
	return client.Page[T]{Value: append([]T{}, values...)}
}

// table prints rows under a header whose columns are parted by tabs.
func table[T any](s *session, values []T, header string, row func(T) []any) {
	w := tabwriter.NewWriter(s.Stdout, 0, 0, 2, ' ', 0)
	writeLine(w, header, nil)
	for _, value := range values {
		cells := row(value)
		writeLine(w, strings.Repeat("%s\t", len(cells)-1)+"%s", cells)
	}
	w.Flush()
}

// fields prints pairs of a label and a value, leaving out those that are empty.
func (s *session) fields(pairs ...any) {
	for pair := range slices.Chunk(pairs, 2) {
		if cell(pair[1]) != "" {
			s.say("%-14s%s", cell(pair[0])+":", pair[1])
		}
	}
}

const maxPage = 1000

type listing struct {
	Limit uint `default:"100" help:"The most entries to print; 0 for all."`
}

func (l listing) page() *int { return new(int(min(cmp.Or(l.Limit, maxPage), maxPage))) }

// list prints the entries of a paged list, up to the limit.
func list[T any](s *session, l listing, first func() (*http.Response, error), header string, row func(T) []any) error {
	var values []T
	for value, err := range client.All[T](s.ctx, s.api, first) {
		if err != nil {
			return err
		}
		if l.Limit > 0 && uint(len(values)) == l.Limit {
			defer s.warn("There are more than these %s; --limit 0 prints all.", l.Limit)
			break
		}
		values = append(values, value)
	}
	return s.show(listOf(values), func() { table(s, values, header, row) })
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

type consent struct {
	Yes bool `short:"y" help:"Do not ask first."`
}

// confirm returns nil if the person at the terminal, or --yes, agrees.
func (s *session) confirm(c consent, question string) error {
	if c.Yes {
		return nil
	}
	if !isTerminal(s.Stdin) {
		return exitWith(exitInput, "nothing was done, since there is no terminal to ask at; add --yes")
	}
	fmt.Fprintf(s.Stderr, "%s [y/N] ", cell(question))
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(s.Stdin).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case word := <-answer:
		if word == "y" || word == "yes" {
			return nil
		}
	case <-s.ctx.Done():
	}
	return exitWith(exitFailed, "nothing was done")
}

func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

// optional is nil for a zero value.
func optional[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
