package transport

import (
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/recatalog/recatalog/internal/logging"
)

// logRequest logs one attempt, at the time that its headers or its error arrived.
func (c *Client) logRequest(req *http.Request, resp *http.Response, err error, took time.Duration) {
	log := logging.From(req.Context())
	if !log.Enabled(req.Context(), slog.LevelDebug) {
		return
	}
	attrs := []slog.Attr{slog.String("method", req.Method), slog.String("host", req.URL.Host), slog.String("path", loggedPath(req))}
	if proxy, _ := c.route.proxyFor(req); proxy != nil {
		attrs = append(attrs, slog.String("via", "proxy"), slog.String("proxy", proxy.Host))
	} else {
		attrs = append(attrs, slog.String("via", "direct"))
	}
	if err != nil {
		attrs = append(attrs, slog.String("error", err.Error()))
	} else {
		attrs = append(attrs, slog.Int("status", resp.StatusCode))
	}
	log.LogAttrs(req.Context(), slog.LevelDebug, "request", append(attrs, slog.Duration("duration", took.Round(time.Microsecond)))...)
}

var harmlessSegment = regexp.MustCompile(`^([\w.-]{0,24}|(sha256:)?[0-9a-f]{64})$`)

// loggedPath hides the long segments of a redirect's path: some CDNs put their token there, and not in the query.
func loggedPath(req *http.Request) string {
	if req.Response == nil {
		return req.URL.Path
	}
	segments := strings.Split(req.URL.Path, "/")
	for n, segment := range segments {
		if !harmlessSegment.MatchString(segment) {
			segments[n] = "REDACTED"
		}
	}
	return strings.Join(segments, "/")
}
