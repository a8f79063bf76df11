package main

import (
	"archive/zip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/sandbox"
)

// The module is a small one, since the real one takes minutes to compile for each platform.
func TestArchivesUnpackRunAndMatchTheirChecksums(t *testing.T) {
	root := sandbox.Files{"go.mod": "module example.com/small\n", "LICENSE": "terms", "README.md": "about",
		"cmd/recatalog/main.go": "package main\n\nvar version string\n\nfunc main() { print(version) }\n"}.Write(t, t.TempDir())
	out, again, platforms := t.TempDir(), t.TempDir(), []string{runtime.GOOS + "/" + runtime.GOARCH, "windows/amd64"}
	expect.NoError(t, release(t.Context(), root, "v1.2.3", out, platforms))
	expect.NoError(t, release(t.Context(), root, "v1.2.3", again, platforms))
	expect.Equal(t, sandbox.ReadFiles(t, os.DirFS(again))["checksums.txt"], sandbox.ReadFiles(t, os.DirFS(out))["checksums.txt"])

	script := exec.CommandContext(t.Context(), "sh", "-ec", "sha256sum --check checksums.txt; tar -xzf *.tar.gz 2>/dev/null; ./recatalog")
	script.Dir = out
	output, err := script.CombinedOutput()
	expect.NoError(t, err)
	expect.Contains(t, string(output), ".tar.gz: OK\n", "recatalog_v1.2.3_windows_amd64.zip: OK\nv1.2.3")

	archive, err := zip.OpenReader(filepath.Join(out, "recatalog_v1.2.3_windows_amd64.zip"))
	expect.NoError(t, err)
	defer archive.Close()
	files := sandbox.ReadFiles(t, archive)
	expect.Equal(t, []string{files["recatalog.exe"][:2], files["LICENSE"]}, []string{"MZ", "terms"})
}
