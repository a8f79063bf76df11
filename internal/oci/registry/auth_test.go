package registry

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func FuzzChallenge(f *testing.F) {
	f.Add("https://auth.example.com/token", "registry.example.com", "repository:a/b:pull,push")
	f.Add("https://a.example/t?realm=x,y", "", "service=other")
	f.Fuzz(func(t *testing.T, realm, service, scope string) {
		if strings.Contains(realm+service+scope, `"`) {
			t.Skip()
		}
		header := fmt.Sprintf(`Bearer realm="%s",service="%s",scope="%s"`, realm, service, scope)
		got := parseChallenge(&http.Response{Header: http.Header{"Www-Authenticate": {`Basic realm="other"`, header}}})
		if want := (challenge{scheme: "bearer", realm: realm, service: service}); got != want {
			t.Errorf("%s gave %+v", header, got)
		}
	})
}
