package transport

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

// watchdog cancels a request once the other side stops moving bytes. It runs
// only while we wait for that side, so a slow source or sink is not its fault.
type watchdog struct {
	stall  time.Duration
	cancel context.CancelCauseFunc

	mu       sync.Mutex
	timer    *time.Timer
	answered bool
}

// A host may be slow before it answers: a cache fetches the blob first, and a registry moves an upload into place.
const (
	readFactor  = 2
	writeFactor = 10
)

// watch returns a copy of req under a new watchdog.
func watch(req *http.Request, stall time.Duration) (*http.Request, *watchdog) {
	ctx, cancel := context.WithCancelCause(req.Context())
	watchdog, host := &watchdog{stall: stall, cancel: cancel}, req.URL.Host
	watchdog.timer = time.AfterFunc(readFactor*stall, func() {
		cancel(newError(Temporary, host, runAgain, "%s stalled: no byte moved for %s or more", host, stall))
	})
	req = req.Clone(ctx)
	if req.ContentLength > smallBody {
		req.Body = &sentBody{ReadCloser: req.Body, watchdog: watchdog, left: req.ContentLength}
	}
	return req, watchdog
}

// smallBody fits the socket's buffers, so its sending cannot stall.
const smallBody = 64 << 10

// sending sets the timer, or stops it for 0, unless the answer has taken it over.
func (w *watchdog) sending(d time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.answered:
	case d == 0:
		w.timer.Stop()
	default:
		w.timer.Reset(d)
	}
}

func (w *watchdog) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answered = true
	w.timer.Stop()
}

func (w *watchdog) end() {
	w.stop()
	w.cancel(nil)
}

type sentBody struct {
	io.ReadCloser
	watchdog *watchdog
	left     int64
}

func (b *sentBody) Read(p []byte) (int, error) {
	b.watchdog.sending(0)
	n, err := b.ReadCloser.Read(p)
	b.left -= int64(n)
	if b.left > 0 {
		b.watchdog.sending(b.watchdog.stall)
	} else {
		b.watchdog.sending(writeFactor * b.watchdog.stall)
	}
	return n, err
}

// guard watches an answer's body. explain describes its errors, and done runs when it is closed.
func (w *watchdog) guard(body io.ReadCloser, explain func(error) error, done func()) io.ReadCloser {
	w.stop()
	return &receivedBody{body: body, watchdog: w, explain: explain, done: done}
}

type receivedBody struct {
	body     io.ReadCloser
	watchdog *watchdog
	explain  func(error) error
	done     func()
}

func (b *receivedBody) Read(p []byte) (int, error) {
	b.watchdog.timer.Reset(b.watchdog.stall)
	n, err := b.body.Read(p)
	b.watchdog.timer.Stop()
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.explain(err)
	}
	return n, err
}

func (b *receivedBody) Close() error {
	err := b.body.Close()
	b.watchdog.end()
	b.done()
	return err
}
