// Package progress shows how far a run has come: bars on a terminal, periodic lines elsewhere.
package progress

import (
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

// Display is safe for concurrent use.
type Display struct {
	out  io.Writer
	bars *mpb.Progress // nil off a terminal
	stop func()

	mu     sync.Mutex
	meters []*Meter
}

// New shows progress on out, with a line every period if out is no terminal.
func New(out io.Writer, period time.Duration) *Display {
	d := &Display{out: out}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		d.bars = mpb.New(mpb.WithOutput(out), mpb.WithWidth(30))
		d.out, period = d.bars, 100*time.Millisecond
	}
	quit, done := make(chan struct{}), make(chan struct{})
	d.stop = func() { close(quit); <-done }
	go func() {
		defer close(done)
		ticker := time.NewTicker(period)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				d.show()
			case <-quit:
				return
			}
		}
	}()
	return d
}

// Meter counts one stage's work, whose total may grow as it goes.
type Meter struct {
	name, unit         string
	total, done, bytes atomic.Int64
	bar                *mpb.Bar
	shown              string
}

// Meter adds a meter, which shows once it has work.
func (d *Display) Meter(name, unit string) *Meter {
	m := &Meter{name: name, unit: unit}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.meters = append(d.meters, m)
	return m
}

// Expect adds to the total.
func (m *Meter) Expect(n int) { m.total.Add(int64(n)) }

// Done counts one finished item.
func (m *Meter) Done() { m.done.Add(1) }

// Moved counts bytes.
func (m *Meter) Moved(n int) { m.bytes.Add(int64(n)) }

// Bytes is the sum of Moved.
func (m *Meter) Bytes() int64 { return m.bytes.Load() }

func (m *Meter) String() string {
	text := fmt.Sprintf("%d/%d %s", m.done.Load(), m.total.Load(), m.unit)
	if bytes := m.bytes.Load(); bytes > 0 {
		text += ", " + Size(bytes)
	}
	return text
}

// Size words a number of bytes.
func Size(bytes int64) string {
	value, unit := float64(bytes), "B"
	for _, next := range []string{"kB", "MB", "GB", "TB"} {
		if value < 1000 {
			break
		}
		value, unit = value/1000, next
	}
	if unit == "B" {
		return fmt.Sprintf("%d B", bytes)
	}
	return fmt.Sprintf("%.1f %s", value, unit)
}

// Note prints a line above the bars.
func (d *Display) Note(line string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	fmt.Fprintln(d.out, line)
}

func (d *Display) show() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, m := range d.meters {
		total, done, text := m.total.Load(), m.done.Load(), m.String()
		switch {
		case total == 0:
		case d.bars != nil:
			if m.bar == nil {
				m.bar = d.bars.AddBar(0, mpb.PrependDecorators(decor.Name(m.name, decor.WC{W: 9, C: decor.DindentRight})),
					mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return m.String() })))
			}
			m.bar.SetTotal(total, false)
			m.bar.SetCurrent(done)
		case text != m.shown:
			m.shown = text
			fmt.Fprintf(d.out, "%s: %s\n", m.name, text)
		}
	}
}

// Close shows the last figures.
func (d *Display) Close() {
	d.stop()
	d.show()
	if d.bars == nil {
		return
	}
	for _, m := range d.meters {
		if m.bar != nil {
			m.bar.Abort(false)
		}
	}
	d.bars.Wait()
}
