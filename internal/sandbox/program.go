package sandbox

import (
	"cmp"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// Program is a Go program for Linux, in the module acme.io/operator.
type Program struct {
	Files Files    // main.go, and what it embeds or imports
	Arch  string   // amd64 if empty
	Flags []string // for go build
}

// Build compiles the program, with no network, and returns the executable's content.
func (p Program) Build(t T) string {
	t.Helper()
	files := Files{"go.mod": "module acme.io/operator\n\ngo 1.24\n"}
	maps.Copy(files, p.Files)
	dir := files.Write(t, t.TempDir())
	build := exec.Command("go", slices.Concat([]string{"build", "-buildvcs=false", "-o", "program"}, p.Flags, []string{"."})...)
	build.Dir = dir
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+cmp.Or(p.Arch, "amd64"), "GOPROXY=off", "GOWORK=off", "GOFLAGS=")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, output)
	}
	data, err := os.ReadFile(filepath.Join(dir, "program"))
	check(t, err)
	return string(data)
}
