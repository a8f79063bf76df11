// Package imports enforces the direction of imports.
package imports

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

// layers lists the packages of internal/ from the bottom up. A package imports
// only from its own layer and those below. "x/..." is x and all below it.
var layers = [][]string{
	{"fault", "logging", "parallel", "progress", "atomicfile", "dirlock", "splitdir", "keyfile", "expect", "traffic"},
	{"transport", "oci/...", "pullthrough", "kms"},
	{"model", "config"},
	{"lock", "olm/...", "refs/...", "files/artifact", "cluster/...", "diff", "trust/...", "report", "trigger/...", "imageset", "metrics"},
	{"mirror/...", "signature"},
	{"files/...", "airgap/..."},
	{"pipeline/..."},
	{"cli"},
	{"sandbox"},
}

var stages = []string{"pipeline/discover/...", "pipeline/copy", "pipeline/rewrite", "pipeline/sign", "pipeline/publish"}

// rules are what the layers alone would allow.
var rules = []struct {
	from, except, to []string
	why              string
}{
	{[]string{"..."}, []string{"cli", "oci/registry"}, []string{"oci/registry", "transport"}, "only cli makes a registry client; the rest use store.Source and store.Target"},
	{[]string{"..."}, []string{"pipeline"}, stages, "only the pipeline runs a stage"},
	{[]string{"..."}, []string{"mirror/publication", "pipeline/workspace", "airgap/export"}, []string{"lock"}, "the lock's format is for what stores it; the rest use the model"},
	{[]string{"pipeline/discover/resolve"}, nil, []string{"mirror/...", "signature", "pipeline/workspace", "cluster"}, "resolving does not know the destination"},
	{[]string{"model"}, nil, []string{"config", "oci", "oci/store", "oci/blobdir", "oci/layout"}, "the model knows no storage"},
}

func matches(patterns []string, pkg string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, isTree := strings.CutSuffix(pattern, "...")
		return pkg == pattern || isTree && strings.HasPrefix(pkg+"/", prefix)
	})
}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return matches(layer, pkg) })
}

// violation says why from must not import to, or is "".
func violation(from, to string) string {
	if layerOf(to) > layerOf(from) {
		return "it is in a higher layer"
	}
	for _, rule := range rules {
		if matches(rule.from, from) && !matches(rule.except, from) && matches(rule.to, to) && !strings.HasPrefix(to, from+"/") {
			return rule.why
		}
	}
	return ""
}

func TestImportsPointDown(t *testing.T) {
	const root = "../../internal"
	imports := 0
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, _ fs.DirEntry, err error) error {
		from := path.Dir(name)
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || strings.HasSuffix(from, "test") {
			return err
		}
		if layerOf(from) < 0 {
			t.Errorf("%s is in no layer; add it to one", from)
		}
		file, err := parser.ParseFile(token.NewFileSet(), path.Join(root, name), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			to, isOurs := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "github.com/recatalog/recatalog/internal/")
			if !isOurs {
				continue
			}
			imports++
			if why := violation(from, to); why != "" {
				t.Errorf("%s must not import %s: %s", name, to, why)
			}
		}
		return nil
	})
	if err != nil || imports == 0 {
		t.Fatalf("checked %d imports: %v", imports, err)
	}
}

func TestRulesCatchWhatTheyAreFor(t *testing.T) {
	for _, pair := range [][2]string{
		{"mirror/verify", "pipeline/workspace"}, {"pipeline/copy", "oci/registry"}, {"pipeline/sign", "pipeline/copy"}, {"cli", "pipeline/rewrite"},
		{"report", "lock"}, {"pipeline/discover/resolve", "mirror"}, {"model", "oci/store"}, {"oci", "model"}, {"cli", "sandbox"},
	} {
		if violation(pair[0], pair[1]) == "" {
			t.Errorf("%s may import %s", pair[0], pair[1])
		}
	}
}
