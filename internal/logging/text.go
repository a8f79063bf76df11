package logging

import (
	"context"
	"io"
	"log/slog"
	"strings"
	"unicode"
)

// textHandler prints messages for people as plain lines, and leaves debug records to slog's key=value format.
// A message above debug must therefore make sense without its attributes.
type textHandler struct {
	slog.Handler
	out io.Writer // must be safe for concurrent use
}

func (h textHandler) Handle(ctx context.Context, record slog.Record) error {
	if record.Level < slog.LevelInfo {
		return h.Handler.Handle(ctx, record)
	}
	prefix := map[slog.Level]string{slog.LevelWarn: "warning: ", slog.LevelError: "error: "}[record.Level]
	message := strings.TrimSuffix(Printable(Redact(record.Message)), "\n")
	_, err := io.WriteString(h.out, prefix+strings.ReplaceAll(message, "\n", "\n"+prefix)+"\n")
	return err
}

func (h textHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return textHandler{h.Handler.WithAttrs(attrs), h.out}
}

func (h textHandler) WithGroup(name string) slog.Handler {
	return textHandler{h.Handler.WithGroup(name), h.out}
}

// Printable replaces control characters, so that a catalog's text cannot drive the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
