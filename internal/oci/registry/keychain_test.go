package registry

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
}

func auth(key, user string) string {
	return fmt.Sprintf(`%q: {"auth": %q}`, key, base64.StdEncoding.EncodeToString([]byte(user+":pass:word")))
}

func TestKeychainReadsDockersAndPodmansFiles(t *testing.T) {
	home := t.TempDir()
	write(t, filepath.Join(home, ".docker/config.json"), `{"credHelpers": {"ecr.example.com": "fake"}, "auths": {`+
		auth("https://index.docker.io/v1/", "hub")+","+auth("https://old.example.com/v2/", "old")+`, "empty.example.com": {}}}`)
	write(t, filepath.Join(home, "run/containers/auth.json"), `{"auths": {`+
		auth("quay.io", "host")+","+auth("quay.io/org", "org")+","+auth("ghcr.io/org", "other")+","+auth("empty.example.com", "podman")+`}}`)
	write(t, filepath.Join(home, "bin/docker-credential-fake"), "#!/bin/sh\necho '{\"Username\":\"helped\",\"Secret\":\"pass:word\"}'\n")
	t.Setenv("PATH", filepath.Join(home, "bin"))
	keychain := NewKeychain(func(name string) string {
		return map[string]string{"HOME": home, "XDG_RUNTIME_DIR": filepath.Join(home, "run")}[name]
	})
	for image, want := range map[string]string{
		"busybox": "hub", "old.example.com/a": "old", "ecr.example.com/a": "helped", "empty.example.com/a": "podman",
		"quay.io/org/a": "org", "quay.io/organ/a": "host", "ghcr.io/stranger/a": "", "quay.io.example.com/a": "",
	} {
		repo, err := ref.Parse(image)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := keychain.lookup(t.Context(), repo); err != nil || got.user != want || want != "" && got.password != "pass:word" {
			t.Errorf("%s: got %+v, %v; want the user %q", image, got, err, want)
		}
	}
}

func TestMalformedAuthFileIsNamedAndNotQuoted(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, ".dockerconfigjson"), `{"auths": {"quay.io": {"auth": hunter2}}}`)
	_, err := NewKeychain(func(name string) string { return map[string]string{"DOCKER_CONFIG": dir}[name] }).lookup(t.Context(), ref.Image{Host: "quay.io", Path: "a"})
	if err == nil || !strings.Contains(err.Error(), ".dockerconfigjson is malformed") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestHelpersStderrShowsOnlyInItsError(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "config.json"), `{"credHelpers": {"a.example": "locked", "b.example": "empty", "c.example": "token"}}`)
	write(t, filepath.Join(dir, "docker-credential-locked"), "#!/bin/sh\necho 'the keyring is locked' >&2\nexit 1\n")
	write(t, filepath.Join(dir, "docker-credential-empty"), "#!/bin/sh\necho 'credentials not found in native keychain'\nexit 1\n")
	write(t, filepath.Join(dir, "docker-credential-token"), "#!/bin/sh\necho '{\"Username\":\"<token>\",\"Secret\":\"refresh\"}'\n")
	t.Setenv("PATH", dir)
	keychain := NewKeychain(func(name string) string { return map[string]string{"DOCKER_CONFIG": dir}[name] })
	if _, err := keychain.lookup(t.Context(), ref.Image{Host: "a.example"}); err == nil || !strings.Contains(err.Error(), "the keyring is locked") {
		t.Errorf("got %v", err)
	}
	for host, want := range map[string]credentials{"b.example": {}, "c.example": {identityToken: "refresh"}} {
		if got, err := keychain.lookup(t.Context(), ref.Image{Host: host}); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", host, got, err)
		}
	}
}

func lookUp(t *testing.T, env map[string]string, image string) (credentials, error) {
	t.Helper()
	repo, err := ref.Parse(image)
	if err != nil {
		t.Fatal(err)
	}
	return NewKeychain(func(name string) string { return env[name] }).lookup(t.Context(), repo)
}

func TestEveryFormOfFileIsReadInEveryPlace(t *testing.T) {
	const plain = `{"auths": {"quay.io": {"auth": "dXNlcjpwdw=="}}}`
	for form, text := range map[string]string{
		"plain":             plain,
		"legacy":            `{"quay.io": {"auth": "dXNlcjpwdw==", "email": "a@example.com"}}`,
		"fields":            `{"auths": {"quay.io": {"username": "user", "password": "pw"}}}`,
		"capitals":          `{"Auths": {"quay.io": {"Username": "user", "Password": "pw"}}}`,
		"auth over fields":  `{"auths": {"quay.io": {"username": "old", "password": "old", "auth": "dXNlcjpwdw=="}}}`,
		"unpadded":          `{"auths": {"quay.io": {"auth": "dXNlcjpwdw"}}}`,
		"wrapped":           `{"auths": {"quay.io": {"auth": "dXNl\ncjpwdw==\n"}}}`,
		"a NUL":             `{"auths": {"quay.io": {"auth": "dXNlcjpwdwA="}}}`,
		"another bad entry": `{"auths": {"quay.io": {"auth": "dXNlcjpwdw=="}, "ghcr.io": {"auth": "?"}}}`,
		"trailing text":     plain + "}",
		"a byte order mark": "\ufeff" + plain,
		"UTF-16":            "\xff\xfe" + strings.Join(strings.Split(plain, ""), "\x00") + "\x00",
	} {
		for _, place := range [][2]string{{"DOCKER_CONFIG", "config.json"}, {"DOCKER_CONFIG", ".dockerconfigjson"}, {"DOCKER_CONFIG", ".dockercfg"},
			{"HOME", ".dockercfg"}, {"REGISTRY_AUTH_FILE", "auth"}, {"DOCKER_AUTH_CONFIG", "unread"}} {
			dir := t.TempDir()
			write(t, filepath.Join(dir, place[1]), text)
			value := map[string]string{"DOCKER_CONFIG": dir, "HOME": dir, "REGISTRY_AUTH_FILE": filepath.Join(dir, "auth"), "DOCKER_AUTH_CONFIG": text}[place[0]]
			if got, err := lookUp(t, map[string]string{place[0]: value}, "quay.io/a"); got != (credentials{user: "user", password: "pw"}) {
				t.Errorf("%s in %s: got %+v, %v", form, place, got, err)
			}
		}
	}
}

func TestKeyCoversItsOwnRepositoriesAndNoOthers(t *testing.T) {
	for key, c := range map[string]struct{ covers, not string }{
		"Reg.Example.com/":               {"reg.example.com/a reg.example.com:443/a", "reg.example.com:5000/a a.reg.example.com/a reg.example.com.other.io/a example.com/a"},
		"reg.example.com:443":            {"reg.example.com/a", "reg.example.com:80/a"},
		"http://reg.example.com:5000":    {"reg.example.com:5000/a", "reg.example.com/a reg.example.com:500/a"},
		"reg.example.com/v2/":            {"reg.example.com/a", "other.example.com/a"},
		"reg.example.com/v1/org":         {"reg.example.com/org/a reg.example.com/v1/org/a", "reg.example.com/a"},
		"reg.example.com/org/app":        {"reg.example.com/org/app reg.example.com/org/app/b", "reg.example.com/org/apple reg.example.com/org"},
		"https://reg.example.com/org":    {"reg.example.com/org/a reg.example.com/a", "other.example.com/org/a"},
		"*.example.com":                  {"a.example.com/a", "example.com/a a.b.example.com/a a.example.com:5000/a a.example.com.other.io/a aexample.com/a other.io/a.example.com"},
		"https://*.example.com:5000/org": {"a.example.com:5000/org/a", "a.example.com:5000/a a.example.com/org/a"},
		"*.dkr.ecr.*.amazonaws.com":      {"1.dkr.ecr.eu-west-1.amazonaws.com/a", "1.dkr.ecr.amazonaws.com/a"},
		"eu-*.example.com":               {"eu-1.example.com/a", "us-1.example.com/a"},
		"[::1]:5000":                     {"[::1]:5000/a", "[::1]:5001/a [::2]:5000/a"},
		"index.docker.io":                {"busybox docker.io/a/b", "quay.io/a localhost/a"},
		"registry.hub.docker.com/org":    {"org/a", "busybox"},
		"*":                              {"", "quay.io/a busybox"},
		"":                               {"", "quay.io/a busybox"},
	} {
		env := map[string]string{"DOCKER_AUTH_CONFIG": `{"auths": {` + auth(key, "user") + `}}`}
		for want, images := range map[string]string{"user": c.covers, "": c.not} {
			for image := range strings.FieldsSeq(images) {
				if got, err := lookUp(t, env, image); got.user != want || err != nil {
					t.Errorf("the key %q gives %s the user %q, %v", key, image, got.user, err)
				}
			}
		}
	}
}

func TestTheClosestLoginWins(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "config.json"), `{"auths": {`+strings.Join([]string{auth("env.example.com", "file"), auth("own.example.com", "own"),
		auth("https://url.example.com/a", "a"), auth("https://url.example.com/b", "b"), auth("url.example.com", "host")}, ",")+`}}`)
	env := map[string]string{"DOCKER_CONFIG": dir, "DOCKER_AUTH_CONFIG": `{"auths": {` +
		strings.Join([]string{auth("env.example.com", "env"), auth("*.*.com", "wide"), auth("*.example.com", "narrow")}, ",") + `}}`}
	for image, want := range map[string]string{"env.example.com/a": "env", "own.example.com/a": "own", "new.example.com/a": "narrow", "a.b.com/a": "wide",
		"url.example.com/a/x": "a", "url.example.com/b/x": "b", "url.example.com/c/x": "host"} {
		if got, err := lookUp(t, env, image); got.user != want {
			t.Errorf("%s: got %+v, %v; want the user %q", image, got, err, want)
		}
	}
}

func TestFileWithNoLoginIsNoError(t *testing.T) {
	for _, text := range []string{"", "{}", "null", `{"psFormat": "table", "proxies": {"default": {}}}`, `{"credsStore": "absent", "credHelpers": {"quay.io": ""}}`} {
		dir := t.TempDir()
		write(t, filepath.Join(dir, "config.json"), text)
		if got, err := lookUp(t, map[string]string{"DOCKER_CONFIG": dir}, "quay.io/a"); got.isSet() || err != nil {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
}

func TestBadEntryIsNamedAndNotQuoted(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "config.json"), `{"auths": {"quay.io": {"auth": "user:hunter2"}}}`)
	_, err := lookUp(t, map[string]string{"DOCKER_CONFIG": dir}, "quay.io/a")
	if err == nil || !strings.Contains(err.Error(), "its entry for quay.io") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestBrokenVariableIsSkippedWithOneWarning(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "config.json"), `{"auths": {`+auth("quay.io", "file")+`}}`)
	keychain := NewKeychain(func(name string) string {
		return map[string]string{"DOCKER_CONFIG": dir, "DOCKER_AUTH_CONFIG": "hunter2"}[name]
	})
	var log bytes.Buffer
	ctx := logging.NewContext(t.Context(), logging.New(&log, slog.LevelInfo, logging.Text))
	for range 2 {
		if got, err := keychain.lookup(ctx, ref.Image{Host: "quay.io", Path: "a"}); got.user != "file" {
			t.Errorf("got %+v, %v", got, err)
		}
	}
	if strings.Count(log.String(), "DOCKER_AUTH_CONFIG is malformed") != 1 || strings.Contains(log.String(), "hunter2") {
		t.Errorf("the log is %q", &log)
	}
}
