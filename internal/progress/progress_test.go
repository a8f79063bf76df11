package progress_test

import (
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recatalog/recatalog/internal/progress"
)

// lines collects what is written, from any goroutine.
type lines chan string

func (l lines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func (l lines) take() (text string) {
	for len(l) > 0 {
		text += <-l
	}
	return text
}

func withoutTime(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return a
}

func TestProgressIsLoggedPeriodicallyAndOnlyWhenItChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := make(lines, 100)
		display := progress.New(out, false)
		defer display.Close()
		display.Log = slog.New(slog.NewTextHandler(display, &slog.HandlerOptions{ReplaceAttr: withoutTime}))
		after := func(d time.Duration, want string) {
			t.Helper()
			time.Sleep(d) // on the test's own clock
			synctest.Wait()
			got := out.take()
			if got != want {
				t.Errorf("after %v more: got %q, want %q", d, got, want)
			}
		}
		display.Meter("sign", "manifests") // it gets no work, and never shows
		meter := display.Meter("copy", "images")
		meter.AddTotal(2)
		meter.Done()
		after(9*time.Second, "")
		after(time.Second, `level=INFO msg="copy: 1/2 images" stage=copy done=1 total=2 bytes=0`+"\n")
		after(time.Minute, "")
		meter.AddTotal(1)
		meter.Done()
		meter.AddBytes(1_500_000)
		display.Close()
		after(0, `level=INFO msg="copy: 2/3 images, 1.5 MB" stage=copy done=2 total=3 bytes=1500000`+"\n")
		meter.Done()
		display.Close()
		after(time.Minute, "")
	})
}

func TestBarsReplaceTheLogAndCloseWithWorkUnfinished(t *testing.T) {
	out, log := make(lines, 1000), make(lines, 1000)
	display := progress.New(out, true)
	display.Log = slog.New(slog.NewTextHandler(log, nil))
	display.Meter("copy", "images").AddTotal(2)
	display.Close()
	_, err := io.WriteString(display, "the summary\n")
	printed, logged := out.take(), log.take()
	if err != nil || !strings.HasSuffix(printed, "the summary\n") || logged != "" {
		t.Errorf("printed %q (%v), logged %q", printed, err, logged)
	}
}

func TestZeroMeterCounts(t *testing.T) {
	var meter progress.Meter
	meter.AddBytes(2)
	meter.AddBytes(3)
	if meter.Bytes() != 5 {
		t.Errorf("got %d bytes", meter.Bytes())
	}
}
