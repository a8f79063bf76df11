package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// placeholder is the image in the manifests before rendering. Its host cannot exist, so an unrendered copy pulls nobody's image.
const placeholder = "recatalog.invalid/recatalog"

// readManifests returns the YAML files under root's tasks/ and pipelines/, by relative path.
func readManifests(root string) (map[string][]byte, error) {
	tree := os.DirFS(root)
	manifests := map[string][]byte{}
	for _, directory := range []string{"tasks", "pipelines"} {
		err := fs.WalkDir(tree, directory, func(path string, _ fs.DirEntry, err error) error {
			if err == nil && filepath.Ext(path) == ".yaml" {
				manifests[path], err = fs.ReadFile(tree, path)
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("reading the manifests: %w; run this from the repository's root", err)
		}
	}
	return manifests, nil
}

func render(manifests map[string][]byte, image, out string) error {
	for path, content := range manifests {
		path = filepath.Join(out, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, bytes.ReplaceAll(content, []byte(placeholder), []byte(image)), 0o644); err != nil {
			return err
		}
	}
	return nil
}
