// Package logging sets up log/slog, and carries the logger in a context, so
// that a request's record names the stage and the bundle that caused it.
package logging

import (
	"context"
	"io"
	"log/slog"

	"github.com/recatalog/recatalog/internal/traffic"
)

// Format is how records are written.
type Format string

// The values of --log-format.
const (
	Text Format = "text"
	JSON Format = "json"
)

// New makes a logger that writes records of level and above. It redacts every URL in them.
func New(out io.Writer, level slog.Level, format Format) *slog.Logger {
	options := &slog.HandlerOptions{Level: level, ReplaceAttr: redactAttr}
	if format == JSON {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(textHandler{slog.NewTextHandler(out, options), out})
}

type loggerKey struct{}

// NewContext returns a context that carries logger.
func NewContext(ctx context.Context, logger *slog.Logger) context.Context {
	return context.WithValue(ctx, loggerKey{}, logger)
}

// From is the context's logger, or one that discards everything.
func From(ctx context.Context) *slog.Logger {
	if logger, ok := ctx.Value(loggerKey{}).(*slog.Logger); ok {
		return logger
	}
	return slog.New(slog.DiscardHandler)
}

// With returns a context whose records all have this attribute.
func With(ctx context.Context, key, value string) context.Context {
	return NewContext(ctx, From(ctx).With(key, value))
}

// Retry counts a request that is sent again, and logs why.
func Retry(ctx context.Context, reason string, attrs ...slog.Attr) {
	traffic.From(ctx).Retries.Add(1)
	From(ctx).LogAttrs(ctx, slog.LevelDebug, "retrying", append([]slog.Attr{slog.String("reason", reason)}, attrs...)...)
}
