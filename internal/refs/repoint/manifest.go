package repoint

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/olm/bundle"
	"github.com/recatalog/recatalog/internal/refs/scan"
	"github.com/recatalog/recatalog/internal/refs/splice"
)

// manifests are a bundle's files, each parsed at most once and only if asked for.
type manifests struct {
	bundle.Dirs
	files  map[string][]byte
	paths  []string // sorted, without what OLM does not read
	parsed map[string]*splice.File

	csvPath string
	csv     *yaml.Node
}

const skipBundleAdvice = "exclude this version with the package's versions, and report it to the operator's authors"

func readManifests(ctx context.Context, files map[string][]byte) (*manifests, error) {
	m := &manifests{Dirs: bundle.DirsOf(files), files: files, parsed: map[string]*splice.File{}}
	m.paths = slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(path string) bool { return !m.IsManifest(path) && !m.IsMetadata(path) })
	problem := fmt.Errorf("the bundle holds no ClusterServiceVersion in %.200q", m.Manifests+"/")
	for _, path := range m.paths {
		if m.IsMetadata(path) || !bytes.Contains(files[path], []byte("ClusterServiceVersion")) {
			continue
		}
		file, err := m.parse(ctx, path)
		if err != nil {
			problem = fmt.Errorf("%s cannot be read: %w", path, err)
		} else if at := slices.IndexFunc(file.Docs, scan.IsCSV); at >= 0 {
			m.csvPath, m.csv = path, file.Docs[at]
			return m, nil
		}
		delete(m.parsed, path)
	}
	return nil, refuse(ctx, problem)
}

// refuse explains why a file stops its bundle, unless the cause is that ctx was canceled.
func refuse(ctx context.Context, err error) error {
	return cmp.Or(ctx.Err(), fault.Advise(err, skipBundleAdvice))
}

func (m *manifests) parse(ctx context.Context, path string) (*splice.File, error) {
	if file := m.parsed[path]; file != nil {
		return file, nil
	}
	file, err := splice.Parse(ctx, m.files[path])
	if err == nil {
		m.parsed[path] = file
	}
	return file, err
}

func (m *manifests) install() model.Install {
	install := model.Install{
		Namespace:   splice.Text(m.csv, "metadata", "annotations", "operatorframework.io/suggested-namespace"),
		Webhooks:    len(splice.Items(m.csv, "spec", "webhookdefinitions")) > 0,
		APIServices: len(splice.Items(m.csv, "spec", "apiservicedefinitions", "owned")) > 0,
		Complete:    true,
	}
	seen := map[string]bool{}
	for _, mode := range splice.Items(m.csv, "spec", "installModes") {
		if name := scan.Shorten(splice.Text(mode, "type")); strings.EqualFold(splice.Text(mode, "supported"), "true") && !seen[name] {
			seen[name] = true
			install.Modes = append(install.Modes, name)
		}
	}
	return install
}
