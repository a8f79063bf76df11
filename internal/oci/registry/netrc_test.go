package registry

import (
	"encoding/base64"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
)

func TestNetrcAsPeopleWriteIt(t *testing.T) {
	for text, want := range map[string]string{
		"machine art.example login me password pw":                                                   "me:pw",
		"# the cache\r\nmachine art.example\r\n\tlogin me\r\n\tpassword p#w=\r\n":                    "me:p#w=",
		"machine art.example login a password b\nmachine art.example:8443 login me password pw\n":    "me:pw",
		"machine other.example login a password b\ndefault login anyone password pw\n":               "",
		"machine ftp.example\nmacdef init\ncd pub\n\nmachine art.example password pw login me\n\n\n": "me:pw",
		"": "",
	} {
		home := t.TempDir()
		expect.NoError(t, os.WriteFile(filepath.Join(home, ".netrc"), []byte(text), 0o600))
		keychain := NewKeychain(func(name string) string { return map[string]string{"HOME": home}[name] })
		header, err := keychain.authorization(t.Context(), &url.URL{Host: "art.example:8443", Path: "/a.tgz"})
		expect.NoError(t, err)
		got, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(header, "Basic "))
		expect.NoError(t, err)
		expect.EqualFor(t, text, string(got), want)
	}
}

func TestMalformedNetrcIsNotQuoted(t *testing.T) {
	path := filepath.Join(t.TempDir(), "logins")
	expect.NoError(t, os.WriteFile(path, []byte("machine art.example login me password two hidden\n"), 0o600))
	_, err := NewKeychain(func(name string) string { return map[string]string{"NETRC": path}[name] }).authorization(t.Context(), &url.URL{Host: "art.example"})
	if err == nil || err.Error() != path+" is malformed" {
		t.Errorf("got %v", err)
	}
}
