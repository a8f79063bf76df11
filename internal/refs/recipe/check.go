package recipe

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

var (
	envName   = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)
	fieldPath = regexp.MustCompile(`^[^.\s]+(\.[^.\s]+)*$`)
)

// Check lists what is wrong with a package's recipe keys whatever the bundle, by trying them on a made-up one.
func Check(c *config.Config, pkg config.Package) error {
	p := newPlanner(c.Images.Pin, Bundle{
		Version: "1.1.0", Operator: ref.Image{Host: "registry.example", Path: "operator", Tag: "1.1.0"},
		Sample: func(string, string) []string { return []string{"sample"} },
	})
	p.add(ByConfig, pkg.Recipe)
	for _, use := range p.prefixUses {
		if use.isFlattened(c) {
			p.problems = append(p.problems, problem{fmt.Errorf("${%s}: %w", Prefix, errFlattened), ByConfig, use.field})
		}
	}
	var problems []error
	for _, problem := range p.problems {
		problems = append(problems, fmt.Errorf("package %s: %s: %w", pkg.Name, beforePlaceholder(problem.field), problem.error))
	}
	reject := func(format string, value string) {
		problems = append(problems, fmt.Errorf("package %s: "+format, pkg.Name, value))
	}
	for _, file := range pkg.Files {
		if file.SHA256 != "" && !ref.IsDigest("sha256:"+strings.ToLower(ref.Hex(file.SHA256))) {
			reject("files: sha256 %q is not 64 hexadecimal digits", file.SHA256)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(pkg.Env)) {
		if !envName.MatchString(name) {
			reject("env: %q is not a valid variable name", name)
		}
	}
	for _, arg := range pkg.Args {
		if flag, _, _ := strings.Cut(arg, "="); !strings.HasPrefix(flag, "-") || strings.ContainsAny(flag, " $") {
			reject("args: %q is not a flag; write --name=value as one item", beforePlaceholder(arg))
		}
	}
	for _, d := range pkg.Defaults {
		if root, _, _ := strings.Cut(d.Field, "."); !fieldPath.MatchString(d.Field) || slices.Contains([]string{"metadata", "apiVersion", "kind"}, root) {
			reject("defaults: %q is not a field that can have a default; write a path such as spec.image", d.Field)
		}
	}
	if len(problems) == 0 {
		return nil
	}
	return &fault.Usage{Err: errors.Join(problems...)}
}

// beforePlaceholder is what an error may repeat of a text, since a placeholder's argument may hold a secret.
func beforePlaceholder(text string) string {
	if before, _, found := strings.Cut(text, "${"); found {
		return before + "${...}"
	}
	return text
}
