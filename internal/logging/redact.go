package logging

import (
	"log/slog"
	"regexp"
)

var (
	urlUser  = regexp.MustCompile(`(?i)(https?://|socks5h?://)[^/\s]*@`)
	urlQuery = regexp.MustCompile(`(?i)(https?://[^\s?]*)\?[^\s"]*[^\s":;,]`)
)

// Redact removes the credentials and the query from every URL in text.
func Redact(text string) string {
	return urlQuery.ReplaceAllString(urlUser.ReplaceAllString(text, "$1"), "$1")
}

func redactAttr(_ []string, attr slog.Attr) slog.Attr {
	_, isError := attr.Value.Any().(error)
	switch {
	case isError || attr.Value.Kind() == slog.KindString:
		return slog.String(attr.Key, Redact(attr.Value.String()))
	case attr.Value.Kind() == slog.KindDuration: // JSON would have bare nanoseconds
		return slog.String(attr.Key, attr.Value.String())
	}
	return attr
}
