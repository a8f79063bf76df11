// Command dist builds the release archives and their checksums. Run it from the repository's root.
package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/recatalog/recatalog/internal/atomicfile"
)

func main() {
	version := flag.String("version", "", "the version in the archives' names, and the one that the binaries print")
	out := flag.String("out", "dist/archives", "the directory to write")
	platforms := flag.String("platforms", "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64", "the platforms to build, as os/arch")
	flag.Parse()
	if err := release(context.Background(), ".", cmp.Or(*version, "devel"), *out, strings.Split(*platforms, ",")); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

// release writes the checksums last, in the form that sha256sum --check reads.
func release(ctx context.Context, root, version, out string, platforms []string) error {
	var sums strings.Builder
	for _, platform := range platforms {
		system, arch, _ := strings.Cut(platform, "/")
		files, err := contents(ctx, root, version, system, arch)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		pack, extension := packTar, "tar.gz"
		if system == "windows" {
			pack, extension = packZip, "zip"
		}
		name := fmt.Sprintf("recatalog_%s_%s_%s.%s", version, system, arch, extension)
		data, err := pack(files)
		if err == nil {
			err = atomicfile.WriteFile(filepath.Join(out, name), data)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(data), name)
		fmt.Println(filepath.Join(out, name))
	}
	return atomicfile.WriteFile(filepath.Join(out, "checksums.txt"), []byte(sums.String()))
}

func contents(ctx context.Context, root, version, system, arch string) (files []file, err error) {
	dir, err := os.MkdirTemp("", "recatalog-dist-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "recatalog"+map[string]string{"windows": ".exe"}[system])
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags", "-s -w -X main.version="+version, "-o", binary, "./cmd/recatalog")
	build.Dir, build.Env, build.Stderr = root, append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch), os.Stderr
	if err := build.Run(); err != nil {
		return nil, fmt.Errorf("go build: %w", err)
	}
	for _, path := range []string{binary, filepath.Join(root, "LICENSE"), filepath.Join(root, "README.md")} {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		files = append(files, file{filepath.Base(path), map[bool]os.FileMode{true: 0o755, false: 0o644}[path == binary], data})
	}
	return files, nil
}
