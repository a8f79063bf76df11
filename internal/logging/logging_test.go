package logging

import (
	"bytes"
	"encoding/json"
	"errors"
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestTextIsPlainLinesAboveDebug(t *testing.T) {
	var out bytes.Buffer
	ctx := With(NewContext(t.Context(), New(&out, slog.LevelDebug, Text)), "stage", "copy")
	From(ctx).Error("first\nsecond \x1b[2J", "image", "a")
	From(ctx).Warn("careful")
	From(ctx).Info("copy: 1/2 images")
	Retry(ctx, "a.example answered 503", slog.Duration("wait", 250*time.Millisecond))
	got := regexp.MustCompile(`time=\S+`).ReplaceAllString(out.String(), "time=T")
	want := "error: first\nerror: second \ufffd[2J\nwarning: careful\ncopy: 1/2 images\n" +
		`time=T level=DEBUG msg=retrying stage=copy reason="a.example answered 503" wait=250ms` + "\n"
	if got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func TestJSONIsOneObjectALine(t *testing.T) {
	var out bytes.Buffer
	log := New(&out, slog.LevelWarn, JSON)
	log.Info("below the level")
	log.Error("first\nsecond", "took", time.Second)
	var record struct {
		Time             time.Time
		Level, Msg, Took string
	}
	err := json.Unmarshal(out.Bytes(), &record)
	if err != nil || strings.Count(out.String(), "\n") != 1 || record.Time.IsZero() || record.Level != "ERROR" || record.Msg != "first\nsecond" || record.Took != "1s" {
		t.Errorf("got %s: %v", &out, err)
	}
}

func TestURLsAreRedactedEverywhereInARecord(t *testing.T) {
	const url = "https://me:hunter2@cdn.example/blob?sig=hunter2"
	for _, format := range []Format{Text, JSON} {
		var out bytes.Buffer
		log := New(&out, slog.LevelDebug, format).With("bundle", url)
		log.Debug(url, "string", url, "error", errors.New(url))
		log.Error("reading " + url)
		if got := out.String(); strings.Contains(got, "hunter2") || !strings.Contains(got, "reading https://cdn.example/blob") {
			t.Errorf("%s: %s", format, got)
		}
	}
}

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		`Get "https://a.example/b?X-Amz-Signature=s": EOF`: `Get "https://a.example/b": EOF`,
		"https://a.example/b?sig=s: not found":             "https://a.example/b: not found",
		"HTTP://u:p@ss@proxy:3128 and socks5://u:p@other":  "HTTP://proxy:3128 and socks5://other",
		`did you mean "etcd"? See quay.io/a@sha256:00`:     `did you mean "etcd"? See quay.io/a@sha256:00`,
	} {
		if got := Redact(text); got != want {
			t.Errorf("Redact(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestNoLoggerLogsNothing(t *testing.T) {
	if From(t.Context()).Enabled(t.Context(), slog.LevelError) {
		t.Error("a context with no logger would log")
	}
}
