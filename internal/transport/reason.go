package transport

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// registryError is one error in the body of a registry's answer.
type registryError struct {
	Code, Message string
	Detail        json.RawMessage
}

// reason is the message with the detail, which is where Quay and GitLab say what is wrong.
func (e registryError) reason() string {
	detail := e.detail()
	if strings.Contains(e.Message, detail) {
		return e.Message
	}
	if strings.Contains(detail, e.Message) {
		return detail
	}
	return e.Message + ": " + detail
}

// detail may be any JSON value.
func (e registryError) detail() string {
	var text string
	if json.Unmarshal(e.Detail, &text) == nil {
		return text
	}
	var fields struct{ Message, Reason string }
	if json.Unmarshal(e.Detail, &fields) == nil && fields.Message+fields.Reason != "" {
		return cmp.Or(fields.Message, fields.Reason)
	}
	var compact bytes.Buffer
	if json.Compact(&compact, e.Detail) != nil || slices.Contains([]string{"{}", "[]"}, compact.String()) {
		return ""
	}
	return strings.ReplaceAll(compact.String(), `\/`, "/") // so that sanitize knows a URL
}

// withoutCredentials hides what req sent, in case the host quotes it.
func withoutCredentials(text string, req *http.Request) string {
	_, token, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	_, password, _ := req.BasicAuth()
	for _, secret := range []string{token, password} {
		const shortest = 4 // anything shorter is part of too many words
		if len(secret) >= shortest {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return text
}

var urlTail = regexp.MustCompile(`(://)[^/\s]*@|\?\S+`)

// sanitize makes a remote party's text fit for one line of a log.
func sanitize(text string) string {
	text = urlTail.ReplaceAllString(text, "$1")
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	const longest = 300
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return text
}
