package edge

import (
	"bytes"
	"encoding/csv"
	"io"
	"iter"
	"regexp"
	"strings"
)

const (
	csvChunk = 32 << 10
	// csvBroken ends an export that failed. Its quote is never closed, so that
	// parsers refuse the file even if a proxy hid the aborted connection.
	csvBroken = "\"THE EXPORT FAILED HERE. THIS FILE IS INCOMPLETE.\n"
)

// formula matches where a spreadsheet could start a formula: at the start of a
// cell, and after what it takes for the end of one where lists use semicolons or tabs.
var formula = regexp.MustCompile(`(^|[;\t\r\n])((?:[^\PC\t\r\n]|[\pZ"])*[-=+@－＝＋＠﹣﹦﹢﹫])`)

// CSV streams rows under a header, with an apostrophe before anything that a
// spreadsheet could run. An error from rows is returned by Read, and the router
// then answers with a problem or, if it is too late, aborts the connection.
// Close it, as the generated server does, to stop rows early.
func CSV(header []string, rows iter.Seq2[[]string, error]) io.ReadCloser {
	e := &export{}
	e.next, e.stop = iter.Pull2(rows)
	e.writer = csv.NewWriter(&e.buffer)
	e.write(header)
	return e
}

type export struct {
	next   func() ([]string, error, bool)
	stop   func()
	writer *csv.Writer
	buffer bytes.Buffer
	cells  []string
	begun  bool
	end    error // what Read returns once the buffer is empty
}

func (e *export) write(row []string) {
	e.cells = e.cells[:0]
	for _, cell := range row {
		e.cells = append(e.cells, defuse(cell))
	}
	_ = e.writer.Write(e.cells) // A buffer takes every write.
	e.writer.Flush()
}

func (e *export) Read(p []byte) (int, error) {
	for e.end == nil && e.buffer.Len() < csvChunk {
		switch row, err, more := e.next(); {
		case !more:
			e.end = io.EOF
		case err == nil:
			e.write(row)
		case e.begun:
			e.end = err
			e.buffer.WriteString(csvBroken)
		default:
			e.end = err
			e.buffer.Reset()
		}
	}
	if e.buffer.Len() == 0 {
		return 0, e.end
	}
	e.begun = true
	return e.buffer.Read(p)
}

func (e *export) Close() error {
	e.stop()
	return nil
}

func defuse(cell string) string {
	// Most cells are ids and names, which need no search.
	if cell == "" || isPlain(cell[0]) && !strings.ContainsAny(cell, ";\t\r\n") {
		return cell
	}
	cell = formula.ReplaceAllString(cell, "$1'$2")
	if rest := strings.TrimLeft(cell, " "); rest != "" && strings.ContainsAny(rest[:1], "\t\r\n") {
		return "'" + cell
	}
	return cell
}

// isPlain holds for ASCII letters and digits, and the slash that starts an ARM id.
func isPlain(b byte) bool {
	return '/' <= b && b <= '9' || 'A' <= b && b <= 'Z' || 'a' <= b && b <= 'z'
}
