// Package recipe works out what an operator needs beyond its bundle, from the
// built-in recipes and the package's entry in the config.
package recipe

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"slices"

	"github.com/blang/semver/v4"
	"go.yaml.in/yaml/v3"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
)

//go:embed builtin/*.yaml
var builtins embed.FS

// section is the part of a built-in recipe for one range of versions.
type section struct {
	Versions      string `yaml:"versions"`
	config.Recipe `yaml:",inline"`
	Admission     config.Admission `yaml:"admission"`
	Warnings      []warning        `yaml:"warnings"`
}

// Admission is the package's setting in the config, or else its built-in recipe's for a version.
func Admission(pkg config.Package, version string) (config.Admission, error) {
	matching, err := sections(pkg, version)
	admission := pkg.Admission
	for _, s := range slices.Backward(matching) {
		admission = cmp.Or(admission, s.Admission)
	}
	return admission, err
}

// warning is a known problem that no setting can fix.
type warning struct {
	When condition `yaml:"when"`
	Why  string    `yaml:"why"`
	Next string    `yaml:"next"`

	Offline model.Offline `yaml:"offline"` // the best verdict that it allows
}

type condition string

const (
	mirrorHasPort    condition = "mirrorHasPort"
	operatorHasNoTag condition = "operatorHasNoTag"
	clusterHasProxy  condition = "clusterHasProxy"
)

// sections reads the parts of a package's built-in recipe that apply to a version.
func sections(entry config.Package, text string) ([]section, error) {
	version, err := semver.ParseTolerant(text)
	if err != nil || entry.NoRecipe {
		return nil, nil //nolint:nilerr // no range holds such a version
	}
	pkg := entry.Name
	all, err := readBuiltin(pkg)
	if err != nil {
		return nil, fmt.Errorf("the built-in recipe for %s is invalid: %w", pkg, err)
	}
	var matching []section
	for _, s := range all {
		inRange, err := semver.ParseRange(s.Versions)
		if err != nil {
			return nil, fmt.Errorf("the built-in recipe for %s is invalid: versions %q: %w", pkg, s.Versions, err)
		}
		if inRange(version) {
			matching = append(matching, s)
		}
	}
	return matching, nil
}

func readBuiltin(pkg string) (all []section, err error) {
	if text, readErr := builtins.ReadFile("builtin/" + pkg + ".yaml"); readErr == nil {
		decoder := yaml.NewDecoder(bytes.NewReader(text))
		decoder.KnownFields(true)
		err = decoder.Decode(&all)
	}
	return all, err
}
