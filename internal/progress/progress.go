// Package progress shows how far a run has come: bars on a terminal, periodic log records elsewhere.
package progress

import (
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

const (
	logEvery  = 10 * time.Second
	drawEvery = 100 * time.Millisecond
)

// Display owns stderr while a command runs. It is safe for concurrent use.
type Display struct {
	// Log takes the progress records when there are no bars. It must be set before the first Meter.
	Log *slog.Logger

	useBars bool
	stop    func() // nil until the first Meter

	mu     sync.Mutex
	meters []*Meter

	writing sync.Mutex
	out     io.Writer
	bars    *mpb.Progress // nil unless bars are on the screen
}

// New makes a Display that draws bars on out if useBars is set.
func New(out io.Writer, useBars bool) *Display {
	return &Display{Log: slog.New(slog.DiscardHandler), out: out, useBars: useBars}
}

// Write prints above the bars. The logger writes through it.
func (d *Display) Write(p []byte) (int, error) {
	d.writing.Lock()
	defer d.writing.Unlock()
	if d.bars != nil {
		return d.bars.Write(p)
	}
	return d.out.Write(p)
}

// Meter is a stage's meter, which shows once it has work. Meters show in the order of their first mention.
func (d *Display) Meter(stage, unit string) *Meter {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n := slices.IndexFunc(d.meters, func(m *Meter) bool { return m.stage == stage }); n >= 0 {
		return d.meters[n]
	}
	m := &Meter{stage: stage, unit: unit}
	d.meters = append(d.meters, m)
	if d.stop == nil {
		d.start()
	}
	return m
}

// Unfinished describes each stage that has work left.
func (d *Display) Unfinished() (stages []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, m := range d.meters {
		if text := m.unfinished(); text != "" {
			stages = append(stages, text)
		}
	}
	return stages
}

func (d *Display) start() {
	period := logEvery
	if d.useBars {
		period = drawEvery
		d.writing.Lock()
		d.bars = mpb.New(mpb.WithOutput(d.out), mpb.WithWidth(30))
		d.writing.Unlock()
	}
	quit := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for tick := time.Tick(period); ; {
			select {
			case <-tick:
				d.show()
			case <-quit:
				return
			}
		}
	})
	d.stop = sync.OnceFunc(func() {
		close(quit)
		running.Wait()
		d.show()
		d.removeBars()
	})
}

func (d *Display) show() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, m := range d.meters {
		total, done, text := m.total.Load(), m.done.Load(), m.String()
		switch {
		case total == 0:
		case d.useBars:
			if m.bar == nil {
				m.bar = d.bars.AddBar(0, mpb.PrependDecorators(decor.Name(m.stage, decor.WC{W: 9, C: decor.DindentRight})),
					mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return m.String() })))
			}
			m.bar.SetTotal(total, false)
			m.bar.SetCurrent(done)
		case text != m.logged:
			m.logged = text
			d.Log.Info(m.stage+": "+text, "stage", m.stage, "done", done, "total", total, "bytes", m.Bytes())
		}
	}
}

func (d *Display) removeBars() {
	d.writing.Lock()
	defer d.writing.Unlock()
	if d.bars == nil {
		return
	}
	for _, m := range d.meters {
		if m.bar != nil {
			m.bar.Abort(false)
		}
	}
	d.bars.Wait()
	d.bars = nil
}

// Close shows the last figures, and forgets the meters. It may be called again, and the Display still works.
func (d *Display) Close() {
	d.mu.Lock()
	stop := d.stop
	d.mu.Unlock()
	if stop != nil {
		stop()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.meters, d.stop = nil, nil
}
