package transport

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestOnlyARedirectsPathIsRedacted(t *testing.T) {
	digest := "sha256:" + strings.Repeat("ab", 32)
	path := "/v2/a-repository-with-a-very-long-name/exp=1~hmac=2/" + digest
	req := &http.Request{URL: &url.URL{Path: path, RawQuery: "sig=1"}}
	if got := loggedPath(req); got != path {
		t.Errorf("our own path is logged as %s", got)
	}
	req.Response = &http.Response{}
	if got, want := loggedPath(req), "/v2/REDACTED/REDACTED/"+digest; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
