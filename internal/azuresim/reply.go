package azuresim

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"sort"
	"strconv"
)

// reply is an answer. A check returns nil when it has no objection.
type reply struct {
	status int
	header http.Header
	body   []byte
}

func answer(status int, body any) *reply { return &reply{status: status, body: encode(body)} }

func (o *object) reply(status int) *reply { return &reply{status: status, body: o.raw} }

type armError struct {
	Code    string     `json:"code"`
	Target  string     `json:"target,omitempty"`
	Message string     `json:"message"`
	Details []armError `json:"details,omitempty"`
}

func (e armError) reply(status int) *reply { return answer(status, map[string]armError{"error": e}) }

func failure(status int, code, format string, args ...any) *reply {
	return armError{Code: code, Message: fmt.Sprintf(format, args...)}.reply(status)
}

func invalid(code, format string, args ...any) *reply {
	return failure(http.StatusBadRequest, code, format, args...)
}

func notFound(code, format string, args ...any) *reply {
	return failure(http.StatusNotFound, code, format, args...)
}

func (r *reply) with(name, value string) *reply {
	if r.header == nil {
		r.header = http.Header{}
	}
	r.header.Set(name, value)
	return r
}

// fromGateway marks a refusal that ARM made without asking the provider.
func (r *reply) fromGateway() *reply { return r.with("x-ms-failure-cause", "gateway") }

func (r *reply) send(w http.ResponseWriter) {
	if len(r.body) > 0 {
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
	}
	maps.Copy(w.Header(), r.header)
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body) // a client that left needs no answer
}

// createdOrOK is the status of a PUT for the types that tell the two apart.
func createdOrOK(old *object) int {
	if old == nil {
		return http.StatusCreated
	}
	return http.StatusOK
}

const largestPage = 1000

// pager collects one page of a list, whose entries are offered in order of key.
// A page resumes after a key, so writes between pages skip nothing.
type pager struct {
	c           *call
	after, last string
	room        int
	body        []byte
	more        bool
}

func (c *call) pager(size int) *pager {
	if top, err := strconv.Atoi(c.query.Get("$top")); err == nil && top > 0 {
		size = min(top, largestPage)
	}
	after, _ := base64.RawURLEncoding.DecodeString(c.query.Get("$skiptoken"))
	if c.world.opts.Readings.EmptyPages && !c.query.Has("$skiptoken") {
		size = 0
	}
	return &pager{c: c, after: string(after), room: min(size, cmp.Or(c.world.opts.PageSize, size)), body: []byte(`{"value":[`)}
}

// offer reports false once the page is full.
func (p *pager) offer(key string, entry json.RawMessage) bool {
	if p.more = p.room == 0; p.more {
		return false
	}
	if p.last != "" {
		p.body = append(p.body, ',')
	}
	p.body, p.last = append(p.body, entry...), key
	p.room--
	return true
}

func (p *pager) reply() *reply {
	body := append(p.body, ']') //nolint:gocritic // the pager is spent
	if p.more {
		query := maps.Clone(p.c.query)
		query.Set("$skiptoken", base64.RawURLEncoding.EncodeToString([]byte(p.last)))
		body = append(append(body, `,"nextLink":`...), encode(p.c.world.link(p.c.id, query))...)
	}
	return &reply{status: http.StatusOK, body: append(body, '}')}
}

// list answers with a page of objects, each shown as render says.
func (c *call) list(objects []*object, size int, render func(*object) json.RawMessage) *reply {
	sortByKey(objects)
	page := c.pager(size)
	for _, o := range objects[sort.Search(len(objects), func(i int) bool { return objects[i].key > page.after }):] {
		if !page.offer(o.key, render(o)) {
			break
		}
	}
	return page.reply()
}

func asStored(o *object) json.RawMessage { return o.raw }
