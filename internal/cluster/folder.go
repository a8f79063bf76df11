package cluster

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/recatalog/recatalog/internal/atomicfile"
	"github.com/recatalog/recatalog/internal/fault"
)

const (
	kustomizationFile = "kustomization.yaml"
	folderMark        = "# Written by recatalog manifests --out."
)

type kustomization struct {
	APIVersion string   `yaml:"apiVersion"`
	Kind       string   `yaml:"kind"`
	Resources  []string `yaml:"resources"`
}

// Folder is a directory that kustomize builds, by each file's path with slashes.
type Folder map[string][]byte

// NewFolder has each object once. What packages share goes into a file of the namespace, which outlives any one of them.
func NewFolder(manifests []Manifest) (Folder, error) {
	files, seen := map[string]*file{}, map[objectID]bool{}
	for _, m := range manifests {
		for _, o := range m.objects {
			path, notes := m.Path, m.notes
			switch {
			case seen[o.id()]:
				continue
			case o.Kind == "Namespace":
				// Pruning it would delete the operator's data with it.
				o.Metadata.Annotations = map[string]string{"argocd.argoproj.io/sync-options": "Prune=false,Delete=false", "kustomize.toolkit.fluxcd.io/prune": "disabled"}
				path, notes = "namespaces/"+o.Metadata.Name+".yaml", nil
			case o.Kind == "OperatorGroup":
				path, notes = "namespaces/"+o.Metadata.Namespace+".yaml", nil
			}
			if files[path] == nil {
				files[path] = &file{notes: notes}
			}
			seen[o.id()], files[path].objects = true, append(files[path].objects, o)
		}
	}
	index, err := encode(nil, kustomization{"kustomize.config.k8s.io/v1beta1", "Kustomization", slices.Sorted(maps.Keys(files))})
	folder := Folder{kustomizationFile: append([]byte(folderMark+" It overwrites changes, so make them in an overlay.\n"), index...)}
	for path, f := range files {
		text, encodeErr := encode(f.notes, f.objects...)
		folder[path], err = append([]byte(folderMark+"\n"), text...), errors.Join(err, encodeErr)
	}
	return folder, err
}

// Write brings dir up to date, and returns the files that it removed. Those are the ones that
// its last kustomization lists and that still have its mark. It writes none if it would replace another's.
func (f Folder) Write(dir string) (removed []string, err error) {
	old := map[string][]byte{}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		text, isOurs, err := readMarked(dir, name)
		if err != nil {
			return nil, err
		}
		if text != nil && !isOurs {
			return nil, fault.Usagef("%s exists, and recatalog did not write it; write to a directory of its own, and list that in your kustomization", filepath.Join(dir, name))
		}
		old[name] = text
	}
	var last kustomization
	if err := yaml.Unmarshal(old[kustomizationFile], &last); err != nil {
		return nil, fault.Usagef("%s is not valid, so the files to remove are not known: %w; restore it from Git, or delete the directory", filepath.Join(dir, kustomizationFile), err)
	}
	write := func(name string) error {
		if bytes.Equal(old[name], f[name]) {
			return nil
		}
		return atomicfile.Write(filepath.Join(dir, name), func(w io.Writer) error {
			_, err := w.Write(f[name])
			return err
		})
	}
	for name := range f {
		if name == kustomizationFile {
			continue
		}
		if err := write(name); err != nil {
			return nil, err
		}
	}
	removed, err = f.removeUnneeded(dir, last.Resources)
	if err != nil {
		return nil, err
	}
	return removed, write(kustomizationFile) // last, so that an interrupted run still finds the old list
}

func (f Folder) removeUnneeded(dir string, listed []string) ([]string, error) {
	removed := []string{}
	for _, name := range listed {
		name = filepath.ToSlash(filepath.Clean(name))
		if f[name] != nil || !filepath.IsLocal(name) {
			continue
		}
		if _, isOurs, _ := readMarked(dir, name); !isOurs { // a user may have listed a directory
			continue
		}
		if err := os.Remove(filepath.Join(dir, name)); err != nil {
			return nil, atomicfile.Unwritable(err)
		}
		removed = append(removed, name)
		if parent := filepath.Dir(name); parent != "." {
			_ = os.Remove(filepath.Join(dir, parent)) // only if it is empty
		}
	}
	return removed, nil
}

// readMarked returns no text for a file that does not exist.
func readMarked(dir, name string) (text []byte, isOurs bool, err error) {
	text, err = os.ReadFile(filepath.Join(dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, fault.Advise(err, "check --out")
	}
	return text, bytes.HasPrefix(bytes.TrimPrefix(text, []byte("\ufeff")), []byte(folderMark)), nil
}
