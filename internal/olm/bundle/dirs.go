package bundle

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/refs/splice"
)

const (
	annotationsFile     = "annotations.yaml"
	manifestsAnnotation = "operators.operatorframework.io.bundle.manifests.v1"
	defaultManifests    = "manifests"
	usualAnnotations    = "metadata/" + annotationsFile
	// maxAnnotations is Kubernetes' limit on an object's annotations, which OLM makes of the file.
	maxAnnotations = 256 << 10
)

// Dirs are the directories that a bundle is read from. Their subdirectories are not read.
type Dirs struct {
	// Manifests is the one that the annotations name, which OLM v0 unpacks. opm and OLM v1 read "manifests" whatever they say.
	Manifests string
	Metadata  string
}

// DirsOf finds the directories among a bundle's files.
func DirsOf(files map[string][]byte) Dirs {
	name := annotationsPath(slices.Collect(maps.Keys(files)))
	return dirsFrom(name, files[name])
}

// annotationsPath is the usual place if the file is there, or else the last that a search of the image finds, as OLM v0's does.
func annotationsPath(names []string) string {
	last := ""
	for _, name := range names {
		if name == usualAnnotations {
			return usualAnnotations
		}
		if path.Base(name) == annotationsFile {
			last = max(last, name)
		}
	}
	if last == "" {
		return usualAnnotations
	}
	return last
}

func dirsFrom(name string, annotations []byte) Dirs {
	dirs := Dirs{Manifests: defaultManifests, Metadata: path.Dir(name)}
	if len(annotations) > maxAnnotations {
		return dirs
	}
	file, err := splice.Parse(context.Background(), annotations) // too short to need canceling
	if err != nil || len(file.Docs) == 0 {
		return dirs
	}
	if named := splice.Text(file.Docs[0], "annotations", manifestsAnnotation); named != "" {
		dirs.Manifests = path.Clean(strings.TrimPrefix(path.Clean("/"+named), "/"))
	}
	return dirs
}

// IsManifest says whether OLM or opm takes a file for a Kubernetes object.
func (d Dirs) IsManifest(name string) bool {
	dir := path.Dir(name)
	return (dir == d.Manifests || dir == defaultManifests) && name != path.Join(d.Metadata, annotationsFile)
}

// IsMetadata says whether a file is the annotations, or lies beside them.
func (d Dirs) IsMetadata(name string) bool {
	return path.Dir(name) == d.Metadata && !d.IsManifest(name)
}
