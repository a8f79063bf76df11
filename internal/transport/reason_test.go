package transport

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestErrorShowsTheDetailCleaned(t *testing.T) {
	for detail, want := range map[string]string{
		`"unknown media type"`:                         "manifest invalid: unknown media type",
		`{"message": "no history\n\n  in the config"}`: "manifest invalid: no history in the config",
		`{"Tag": "v1"}`:                                `manifest invalid: {"Tag":"v1"}`,
		`null`:                                         "manifest invalid",
		`{}`:                                           "manifest invalid",
		`"manifest invalid"`:                           "manifest invalid",
		`"a\u001b[2J\u202eb"`:                          "manifest invalid: a [2J b",
		`"at https://u:p@s3.example/a?sig=secret now"`: "manifest invalid: at https://s3.example/a now",
		`["https:\/\/u:p@s3.example\/a"]`:              `manifest invalid: ["https://s3.example/a"]`,
		`"bad hunter2 in Basic dTpodW50ZXIy"`:          "manifest invalid: bad *** in Basic ***",
		`"` + strings.Repeat("x", 1000) + `"`:          "manifest invalid: " + strings.Repeat("x", 282) + "...",
	} {
		req := httptest.NewRequestWithContext(t.Context(), http.MethodPut, "https://a.example/", nil)
		req.SetBasicAuth("u", "hunter2")
		body := `{"errors": [{"code": "MANIFEST_INVALID", "message": "manifest invalid", "detail": ` + detail + `}]}`
		got := StatusError(&http.Response{StatusCode: http.StatusBadRequest, Request: req, Body: io.NopCloser(strings.NewReader(body))}).Error()
		if want := "a.example answered 400 Bad Request (MANIFEST_INVALID: " + want + ")"; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
