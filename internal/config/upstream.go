package config

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

const layoutScheme = "oci://"

// NoSource as source.catalog mirrors only images.extra, with a catalog that has no packages to hold their lock.
const NoSource = "none"

// Upstream is source.catalog, parsed. One of IsNone, Dir, Layout and Image is set.
type Upstream struct {
	IsNone bool
	Dir    string // a file-based catalog
	Layout string // the directory of an OCI layout
	Entry  string // what follows Layout: ":NAME", "@DIGEST" or nothing
	Image  ref.Image
}

// Upstream tells which kind of source the config specifies: a layout or a directory if there is one, else an image.
func (c *Config) Upstream() (Upstream, error) {
	source := c.Source.Catalog
	if source == NoSource {
		return Upstream{IsNone: true}, nil
	}
	if local, found := findLocal(source, c.Path); found {
		return local, nil
	}
	image, err := ref.Parse(source)
	path, hasScheme := strings.CutPrefix(source, layoutScheme)
	var problem string
	switch {
	case isFile(c.Path(source)):
		problem = source + " is a file; specify the directory that contains it, or unpack it if it is an archive"
	case err == nil && strings.ContainsAny(source, "/:") && !isFile(c.Path(path)):
		return Upstream{Image: image}, nil
	case hasScheme:
		problem = c.Path(path) + " is not an OCI layout, which is a directory with the files oci-layout and index.json; check the name, and unpack an archive first"
	default:
		problem = c.Path(source) + " is neither an existing directory nor an image reference; check the name"
	}
	return Upstream{}, &fault.Usage{Err: c.origin.errorf("source.catalog", "%s", problem)}
}

// SourceFromFlag keeps a flag's directory or layout from being read as relative to the config.
func SourceFromFlag(source string) string {
	local, found := findLocal(source, func(path string) string {
		full, _ := filepath.Abs(path) // with no current directory, nothing is found there
		return full
	})
	if !found {
		return source
	}
	return local.Dir + local.Layout + local.Entry
}

// findLocal looks for a source on disk. locate says where a relative path starts.
func findLocal(source string, locate func(string) string) (Upstream, bool) {
	if info, err := os.Stat(locate(source)); err == nil && info.IsDir() {
		if isFile(filepath.Join(locate(source), "oci-layout")) {
			return Upstream{Layout: locate(source)}, true
		}
		return Upstream{Dir: locate(source)}, true
	}
	path := strings.TrimPrefix(source, layoutScheme)
	if namesRegistry(path) {
		return Upstream{}, false
	}
	// Both the directory and the entry's name may hold a colon.
	for end := len(path); end > 0; end = strings.LastIndexAny(path[:end], ":@") {
		if dir := locate(path[:end]); isFile(filepath.Join(dir, "oci-layout")) {
			return Upstream{Layout: dir, Entry: path[end:]}, true
		}
	}
	return Upstream{}, false
}

// namesRegistry says whether name is an image with its host written out, which no file on disk may stand in for.
func namesRegistry(name string) bool {
	host, _, hasPath := strings.Cut(name, "/")
	_, hostErr := ref.ParsePrefix(host)
	_, imageErr := ref.Parse(name)
	return hasPath && hostErr == nil && imageErr == nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}
