package main

import (
	"encoding/base64"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/dustin/go-humanize"
	"sigs.k8s.io/yaml"
)

func TestScopeCleansUpAfterAFailure(t *testing.T) {
	var dir string
	err := runInScope(func(s *scope) {
		dir = s.TempDir()
		s.Fatalf("no %s", "luck")
	})
	if _, statErr := os.Stat(dir); err == nil || err.Error() != "no luck" || !os.IsNotExist(statErr) {
		t.Errorf("got %v, and %v for its directory", err, statErr)
	}
}

func TestChangedLinesShowsOnlyChanges(t *testing.T) {
	got := changedLines("a\n  image: x\nb\n", "a\n  image: y@sha256:"+strings.Repeat("0", 64)+"\nb\nnew\n")
	if want := "  - image: x\n  + image: y@sha256:00000000…\n  + new\n"; got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestBenchRejectsBadFlagsBeforeItStarts(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for flag, want := range map[string]string{
		"--cases=speed": "crane is not on PATH", "--cases=opm": "opm is not on PATH",
		"--cases=sped": `unknown case "sped"`, "--peers=docker": `unknown tool "docker"`, "--packages=0": "above zero",
	} {
		command := benchCommand()
		command.SetArgs([]string{"--binary", os.Args[0], flag})
		command.SetOut(io.Discard)
		command.SetErr(io.Discard)
		if err := command.Execute(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", flag, err)
		}
	}
}

func TestLargestBundleIsOneThatOLMCouldUnpack(t *testing.T) {
	if median, large := bundleSize(200, 401), bundleSize(373, 400); median != 100_000 || large < humanize.MiByte {
		t.Errorf("the median is %d, and the top 7%% start at %d", median, large)
	}
	operator := release(0, 0)
	operator.Related = []string{"ghcr.io/a/b:1"}
	size := bundleSize(399, 400)
	files := padded(operator, size, 1).Files(t)
	total := 0
	for name, text := range files {
		total += len(text)
		if _, err := yaml.YAMLToJSONStrict([]byte(text)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	if packed := base64.StdEncoding.EncodedLen(len(files.Tarball(t))); total < size || total > size*101/100 || packed > humanize.MiByte*9/10 {
		t.Errorf("asked for %d bytes, got %d, which pack into %d", size, total, packed)
	}
}
