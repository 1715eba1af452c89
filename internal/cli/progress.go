package cli

import (
	"sync"
	"sync/atomic"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// progress is a bar with lines above it on a terminal, and only the lines in a pipe.
type progress struct {
	lock   sync.Mutex
	out    *session
	bars   *mpb.Progress
	bar    *mpb.Bar
	remark atomic.Pointer[string]
	told   sync.Map
}

func (s *session) startProgress(noun string) *progress {
	p := &progress{out: s.aside()}
	if isTerminal(p.out.Stdout) {
		p.bars = mpb.New(mpb.WithOutput(p.out.Stdout), mpb.WithWidth(30))
		// With no total at the start, the bar never completes by itself.
		p.bar = p.bars.AddBar(0,
			mpb.PrependDecorators(decor.CountersNoUnit("%d/%d "+noun+" ")),
			mpb.AppendDecorators(decor.Elapsed(decor.ET_STYLE_GO), decor.Any(func(decor.Statistics) string { return " " + cell(p.remark.Load()) })))
		p.out = s.writingTo(p.bars)
	}
	return p
}

func (p *progress) say(layout string, values ...any) {
	p.lock.Lock()
	defer p.lock.Unlock()
	p.out.say(layout, values...)
}

// sayOnce prints only the first line for a cause, which hundreds of requests may share.
func (p *progress) sayOnce(cause, line string) {
	if _, told := p.told.LoadOrStore(cause, true); !told {
		p.say("%s", line)
	}
}

func (p *progress) set(done, total int, remark string) {
	if p.bar != nil {
		p.remark.Store(&remark)
		p.bar.SetTotal(int64(total), false)
		p.bar.SetCurrent(int64(done))
	}
}

func (p *progress) stop() {
	if p.bar != nil {
		p.bar.Abort(true)
		p.bars.Wait()
	}
}
