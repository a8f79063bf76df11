package registry

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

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
