//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"

	"github.com/recatalog/recatalog/internal/sandbox"
)

// tool is the directory of what test/cluster/tools has installed.
func tool(t *testing.T, args ...string) string {
	t.Helper()
	return strings.TrimSpace(must(t, root+"/test/cluster/tools", args...))
}

// sourceOf is the directory of the Go module that test/operators/<name> builds.
func sourceOf(t *testing.T, name string) string {
	t.Helper()
	dir, _, _ := strings.Cut(must(t, "go", "-C", root+"/test/operators/"+name, "list", "-f", "{{.Module.Dir}}", "tool"), "\n")
	return dir
}

// rootfs is an image's files, in a directory.
type rootfs struct {
	t   *testing.T
	dir string
}

func newRootfs(t *testing.T) rootfs {
	t.Helper()
	r := rootfs{t, t.TempDir()}
	must(t, "mkdir", "-m", "1777", r.dir+"/tmp")
	return r
}

func (r rootfs) prepare(path string) string {
	r.t.Helper()
	check(r.t, os.MkdirAll(filepath.Dir(r.dir+path), 0o755))
	return r.dir + path
}

// copy adds a file, or a directory with its links.
func (r rootfs) copy(from, to string) rootfs {
	r.t.Helper()
	must(r.t, "cp", "-RHT", "--no-preserve=mode", from, r.prepare(to))
	return r
}

func (r rootfs) write(path, text string) rootfs {
	sandbox.Files{path: text}.Write(r.t, r.dir)
	return r
}

func (r rootfs) link(target string, paths ...string) rootfs {
	r.t.Helper()
	for _, path := range paths {
		check(r.t, os.Symlink(target, r.prepare(path)))
	}
	return r
}

var systemLibrary = regexp.MustCompile(`\s(/lib\S*) \(`)

// libraries adds those of this machine that the programs load.
func (r rootfs) libraries(programs ...string) rootfs {
	output, _ := try(exec.CommandContext(r.t.Context(), "ldd", programs...)) // it fails for a static program
	for _, match := range systemLibrary.FindAllStringSubmatch(output, -1) {
		r.copy(match[1], match[1])
	}
	return r
}

// shell adds busybox, with the commands that scripts need.
func (r rootfs) shell() rootfs {
	return r.copy("/bin/busybox", "/bin/busybox").link("busybox", "/bin/sh", "/bin/chmod", "/bin/chown", "/bin/cp", "/bin/id")
}

func (r rootfs) image(config v1.Config) v1.Image {
	r.t.Helper()
	return addLayer(r.t, empty.Image, []byte(must(r.t, "tar", "-c", "--mode=a+rx", "-C", r.dir, ".")), config)
}
