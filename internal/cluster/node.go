package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/atomicfile"
	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Runtime is a node's container runtime.
type Runtime string

// The runtimes.
const (
	Containerd Runtime = "containerd"
	CRIO       Runtime = "crio"
)

// olmImages run OLM, and the Job that unpacks each bundle.
var olmImages = []ref.Image{{Host: "quay.io", Path: "operator-framework/olm"}, {Host: "quay.io", Path: "operator-framework/opm"}}

// NodeConfig is a runtime's mirror rules.
type NodeConfig struct {
	Files         map[string]string // by path below the runtime's config directory
	NotRedirected []string          // mirrored images that the rules cannot lead to
	NotMirrored   []string          // OLM's own repositories that the publication has no image of

	header string
}

// NewNodeConfig covers the publication's images, and OLM's own even before they are mirrored.
func NewNodeConfig(pub *model.Publication, c *config.Config, runtime Runtime) NodeConfig {
	layout, references := c.Layout(), referencesOf(pub)
	n := NodeConfig{Files: map[string]string{}, header: "# Written by recatalog node-config, for " + layout.PullAs.String() + "\n"}
	for _, image := range olmImages {
		r := model.Reference{Source: image, Upstream: image, Cache: c.ImageCache(image.Host), Path: image.Path, Tag: image.ImpliedTag()}
		if slices.ContainsFunc(references, func(r model.Reference) bool { return r.Source.Name() == image.Name() }) {
			continue
		}
		if !r.IsCached() { // a cache fetches it when a node asks
			r.Path, n.NotMirrored = layout.ImagePath(image), append(n.NotMirrored, image.Name())
		}
		references = append(references, r)
	}
	isPlain := func(mirror string) bool {
		host, _, _ := strings.Cut(mirror, "/")
		return slices.Contains(c.Network.PlainHTTP, host) || slices.Contains(c.Network.PlainHTTP, hostOf(host))
	}
	rules := rulesFor(references, layout)
	n.NotRedirected = rules.changed
	if runtime == CRIO {
		n.Files["50-recatalog-"+catalogName(c)+".conf"] = n.header + registriesConf(rules.all(), isPlain)
		return n
	}
	for _, r := range rules.hosts {
		n.Files[r.Source+"/hosts.toml"] = n.header + hostsTOML(r.Mirrors, isPlain)
	}
	n.NotRedirected = sortedSet(slices.Concat(rules.changed, rules.renamed)) // containerd has no rule for a repository
	return n
}

// hostsTOML names no server, so containerd falls back on the host itself. References hold nothing that TOML and %q escape differently.
func hostsTOML(mirrors []string, isPlain func(string) bool) string {
	var text strings.Builder
	for _, mirror := range mirrors {
		scheme := "https"
		if isPlain(mirror) {
			scheme = "http"
		}
		host, below, _ := strings.Cut(mirror, "/")
		fmt.Fprintf(&text, "[host.%q]\ncapabilities = [\"pull\", \"resolve\"]\noverride_path = true\n", scheme+"://"+path.Join(host, "v2", below))
	}
	return text.String()
}

func registriesConf(rules []rule, isPlain func(string) bool) string {
	var text strings.Builder
	for _, r := range rules {
		fmt.Fprintf(&text, "\n[[registry]]\nlocation = %q\n", r.Source)
		for _, mirror := range r.Mirrors {
			fmt.Fprintf(&text, "[[registry.mirror]]\nlocation = %q\ninsecure = %t\n", mirror, isPlain(mirror))
		}
	}
	return text.String()
}

// Write returns the files' paths. dir may be a node's own, so it writes none if it would replace a file that
// is not ours, and it leaves one that only has more lines, such as the mirror's CA.
func (n NodeConfig) Write(dir string) ([]string, error) {
	paths, outdated := []string{}, map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(n.Files)) {
		path := filepath.Join(dir, name)
		paths = append(paths, path)
		switch old, err := os.ReadFile(path); {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return nil, fault.Advise(err, "check --out")
		case err == nil && !bytes.HasPrefix(old, []byte(n.header)):
			return nil, fault.Usagef("%s exists, and recatalog did not write it for this mirror; write to another directory, and merge the two", path)
		case !bytes.HasPrefix(old, []byte(n.Files[name])):
			outdated[path] = n.Files[name]
		}
	}
	for path, text := range outdated {
		err := atomicfile.Write(path, func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return paths, nil
}
