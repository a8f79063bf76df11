package progress

import (
	"fmt"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
)

// Meter counts one stage's work, whose total may grow as it goes. The zero Meter counts and shows nothing.
type Meter struct {
	stage, unit        string
	total, done, bytes atomic.Int64
	bar                *mpb.Bar
	logged             string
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
