package catalogimage

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/operator-framework/operator-registry/pkg/cache"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci"
)

// CacheDir is where a prebuilt cache is in the image.
const CacheDir = "/" + defaultCache

// WriteCache builds opm's cache of the configs in the empty directory scratch, and writes it as a layer.
// Its bytes differ from build to build.
func WriteCache(ctx context.Context, w io.Writer, configs fs.FS, scratch string) (oci.Layer, error) {
	built, err := cache.New(scratch, cache.WithFormat(cache.FormatPogrebV1))
	if err == nil {
		err = errors.Join(built.Build(ctx, configs), built.Close())
	}
	if err != nil {
		return oci.Layer{}, fault.Advise(fmt.Errorf("building opm's cache: %w", err), "check that TMPDIR is writable, or turn destination.prebuildCache off")
	}
	writer := oci.NewLayerWriter(w)
	if err := writer.Dir(path.Dir(defaultCache), 0o1777); err != nil {
		return oci.Layer{}, err
	}
	files := os.DirFS(scratch)
	err = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		// opm writes to its cache even to read it, as OLM's user 1001, or on OpenShift as any user of group 0.
		header := &tar.Header{Typeflag: tar.TypeDir, Name: path.Join(defaultCache, name), Mode: 0o775, Uid: 1001}
		if entry.IsDir() {
			return writer.Copy(header, nil)
		}
		header.Mode = 0o664
		return copyFile(writer, header, files, name)
	})
	if err != nil {
		return oci.Layer{}, err
	}
	return writer.Close()
}

// WithCache returns the Base with a command that uses the prebuilt cache.
func (b Base) WithCache() (Base, error) {
	if !b.Serves() {
		return b, nil
	}
	b.Platforms = slices.Clone(b.Platforms)
	for n := range b.Platforms {
		config := &b.Platforms[n].Config
		added := addCacheFlag(&config.Cmd) || addCacheFlag(&config.Entrypoint)
		if !added {
			return b, fault.Advise(errors.New("the catalog's command is not opm serve, so it cannot be given a cache"), "turn destination.prebuildCache off")
		}
	}
	return b, nil
}

func addCacheFlag(command *[]string) bool {
	const flag = "--cache-dir=" + CacheDir
	args := slices.Clone(*command)
	if slices.Contains(args, "serve") {
		*command = slices.Concat(args, []string{flag})
		return true
	}
	for n, arg := range args { // a command in shell form
		if strings.Contains(arg, "opm serve ") {
			args[n], *command = strings.Replace(arg, "opm serve ", "opm serve "+flag+" ", 1), args
			return true
		}
	}
	return false
}
