package progress

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/vbauerster/mpb/v8"
)

// Meter counts one stage's work, whose total may grow as it goes. The zero Meter counts and shows nothing.
type Meter struct {
	stage, unit        string
	total, done, bytes atomic.Int64
	bar                *mpb.Bar
	logged             string

	mu      sync.Mutex
	working []*string // oldest first
}

// Working notes that an item is in progress, until finished is called.
func (m *Meter) Working(name string) (finished func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.working = append(m.working, &name)
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.working = slices.DeleteFunc(m.working, func(item *string) bool { return item == &name })
	}
}

// unfinished is empty if all the work so far is done.
func (m *Meter) unfinished() string {
	const most = 3
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.working) == 0 && m.done.Load() == m.total.Load() {
		return ""
	}
	var names []string
	for _, name := range m.working[:min(len(m.working), most)] {
		names = append(names, *name)
	}
	if more := len(m.working) - most; more > 0 {
		names = append(names, fmt.Sprint(more, " more"))
	}
	text := m.stage + " had done " + m.String()
	if len(names) > 0 {
		text += ", and was on " + english.WordSeries(names, "and")
	}
	return text
}

// AddTotal adds items that are still to be done.
func (m *Meter) AddTotal(n int) { m.total.Add(int64(n)) }

// Done counts one finished item.
func (m *Meter) Done() { m.done.Add(1) }

// AddBytes counts bytes that were read.
func (m *Meter) AddBytes(n int) { m.bytes.Add(int64(n)) }

// Bytes is the sum of AddBytes.
func (m *Meter) Bytes() int64 { return m.bytes.Load() }

func (m *Meter) String() string {
	text := fmt.Sprintf("%d/%d %s", m.done.Load(), m.total.Load(), m.unit)
	if bytes := m.Bytes(); bytes > 0 {
		text += ", " + humanize.Bytes(uint64(bytes))
	}
	return text
}
