package transport

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// cutWriter breaks the connection after four bytes.
type cutWriter struct{ http.ResponseWriter }

func (c cutWriter) Write(p []byte) (int, error) {
	_, _ = c.ResponseWriter.Write(p[:4])
	_ = http.NewResponseController(c.ResponseWriter).Flush()
	panic(http.ErrAbortHandler)
}

func TestResumedFileIsNeverASplice(t *testing.T) {
	type served struct {
		text, etag string
		age        time.Duration // of its Last-Modified; 0 for none
	}
	for name, c := range map[string]struct {
		first, second  served
		ignoresIfRange bool
		want           string // "" for ErrChanged
		ranged         bool
	}{
		"one ETag":                 {served{"old text", `"1"`, 0}, served{"old text", `"1"`, 0}, false, "old text", true},
		"one old date":             {served{"old text", "", time.Hour}, served{"old text", "", time.Hour}, false, "old text", true},
		"no validator":             {served{"old text", "", 0}, served{"old text", "", 0}, false, "old text", false},
		"another ETag":             {served{"old text", `"1"`, 0}, served{"NEW TEXT", `"2"`, 0}, false, "", true},
		"another date":             {served{"old text", "", time.Hour}, served{"NEW TEXT", "", time.Minute}, false, "", true},
		"If-Range ignored":         {served{"old text", `"1"`, 0}, served{"NEW TEXT", `"2"`, 0}, true, "", true},
		"one ETag, another size":   {served{"old text", `"1"`, 0}, served{"NEW, LONGER", `"1"`, 0}, false, "", true},
		"one weak ETag":            {served{"old text", `W/"1"`, 0}, served{"NEW TEXT", `W/"1"`, 0}, true, "", false},
		"one date that is fresh":   {served{"old text", "", time.Nanosecond}, served{"NEW TEXT", "", time.Nanosecond}, false, "", false},
		"no validator, replaced":   {served{"old text", "", 0}, served{"NEW TEXT", "", 0}, false, "", false},
		"no validator, shortened":  {served{"old text", "", 0}, served{"old", "", 0}, false, "", false},
		"replaced after the start": {served{"old text", "", 0}, served{"old TEXT, longer", "", 0}, false, "old TEXT, longer", false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start, ranges := time.Now(), []string{}
				client := piped(t, func(w http.ResponseWriter, r *http.Request) {
					file := c.second
					ranges = append(ranges, r.Header.Get("Range"))
					if len(ranges) == 1 {
						file, w = c.first, cutWriter{w}
					}
					var modified time.Time
					if file.age > 0 {
						modified = start.Add(-file.age)
					}
					if c.ignoresIfRange {
						r.Header.Del("If-Range")
					}
					w.Header().Set("ETag", file.etag)
					http.ServeContent(w, r, "a.txt", modified, strings.NewReader(file.text))
				})
				got, err := get(t, client, "http://a.example/a.txt")
				if c.want == "" && !errors.Is(err, ErrChanged) || c.want != "" && (err != nil || got != c.want) || slices.Contains(ranges, "bytes=4-") != c.ranged {
					t.Errorf("got %q, %v, with the ranges %q", got, err, ranges)
				}
			})
		})
	}
}

func TestResponseWithNoLengthIsConfirmedByASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bodies := []string{"half", "half and half", "half and half"}
		client := piped(t, func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			body := bodies[0]
			bodies = bodies[1:]
			fmt.Fprint(conn, "HTTP/1.0 200 OK\r\nContent-Encoding: GZIP\r\n\r\n"+body)
			conn.Close()
		})
		download := client.Get(t.Context(), "http://a.example/", noLogin)
		defer download.Close()
		encoding, encodingErr := download.Encoding()
		got, err := io.ReadAll(download)
		if string(got) != "half and half" || encoding != "gzip" || len(bodies) > 0 || errors.Join(encodingErr, err) != nil {
			t.Errorf("got %q as %q, with %d responses unused: %v, %v", got, encoding, len(bodies), encodingErr, err)
		}
	})
}

func noLogin() (string, error) { return "", nil }
