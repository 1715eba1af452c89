package edge

import (
	"container/list"
	"sync"
)

// uploads bounds the memory of the bodies that are arriving, or waiting for room.
// Each counts for the bytes that have come, so one that stalls reserves nothing.
type uploads struct {
	limit int

	mu       sync.Mutex
	oldest   list.List // of *upload
	total    int
	bySender map[sender]int
}

// upload is one body. Its bytes are counted by writing them to it.
type upload struct {
	all  *uploads
	from sender
	size int
	// entry is nil once it has ended or been cut off.
	entry  *list.Element
	cutOff func()
}

// begin counts a body until its end is called. cutOff is never called after that, and must not block.
func (all *uploads) begin(from sender, cutOff func()) *upload {
	all.mu.Lock()
	defer all.mu.Unlock()
	u := &upload{all: all, from: from, cutOff: cutOff}
	u.entry = all.oldest.PushBack(u)
	return u
}

func (u *upload) Write(p []byte) (int, error) {
	all := u.all
	all.mu.Lock()
	defer all.mu.Unlock()
	if u.entry != nil {
		u.resize(len(p))
	}
	for all.total > all.limit {
		first := all.firstToGo()
		first.drop()
		first.cutOff()
	}
	return len(p), nil
}

// firstToGo is the oldest upload of the sender who holds most. Where a proxy
// makes all senders one, the oldest is still the likeliest to have stalled.
func (all *uploads) firstToGo() (first *upload) {
	for entry := all.oldest.Front(); entry != nil; entry = entry.Next() {
		if u := entry.Value.(*upload); u.size > 0 && (first == nil || all.bySender[u.from] > all.bySender[first.from]) {
			first = u
		}
	}
	return first
}

// end stops counting the body, and reports whether it had been cut off.
func (u *upload) end() (wasCutOff bool) {
	u.all.mu.Lock()
	defer u.all.mu.Unlock()
	if u.entry == nil {
		return true
	}
	u.drop()
	return false
}

func (u *upload) drop() {
	u.resize(-u.size)
	u.all.oldest.Remove(u.entry)
	u.entry = nil
}

func (u *upload) resize(by int) {
	u.size, u.all.total = u.size+by, u.all.total+by
	if u.all.bySender[u.from] += by; u.all.bySender[u.from] == 0 {
		delete(u.all.bySender, u.from)
	}
}
