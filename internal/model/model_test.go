package model_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// publication has shared images, a bundle still to be built, one with no image, and an earlier publication's file.
func publication() *model.Publication {
	uses := func() []model.Use { return []model.Use{{File: "csv.yaml", Before: "quay.io/app"}} }
	findings := func() []model.Finding { return []model.Finding{{Why: "a reason"}} }
	app := func() model.Reference { return model.Reference{Path: "quay.io/app", Digest: "app", Uses: uses()} }
	crds := model.File{Name: "crds.tgz", Artifact: "crds"}
	return &model.Publication{
		Catalog:  model.Catalog{Path: "catalog", Digest: "index", Children: []string{"amd64", "arm64"}},
		Images:   []model.Image{{Path: "quay.io/app", Digest: "app"}, {Path: "quay.io/extra", Digest: "extra"}},
		Extra:    []model.Reference{{Path: "quay.io/extra", Digest: "extra", Uses: uses()}},
		Files:    []model.File{crds, {Name: "old.tgz", Artifact: "old"}, {URL: "https://example.com/copy", Name: "crds.tgz", Artifact: "crds"}},
		Tags:     map[string]string{"quay.io/app:1": "app"},
		Findings: findings(), ExtraHeld: true,
		Packages: []model.Package{
			{Name: "a", Originals: "originals", Findings: findings(), Bundles: []*model.Bundle{
				{Name: "a.v1", Source: "quay.io/a:1", Path: "bundles/a", Digest: "a1", Findings: findings(),
					References: []model.Reference{app(), app()}, Downloads: []model.Download{{File: crds, Uses: uses()}}},
				{Name: "a.v2", Source: "quay.io/a:2", Path: "bundles/a", Digest: "a2",
					References: []model.Reference{app()}, Downloads: []model.Download{{File: crds, Uses: uses()}}},
			}},
			{Name: "dropped", History: []model.Release{{Name: "dropped.v1"}}},
			{Name: "inline", Held: true, Bundles: []*model.Bundle{{Name: "inline.v1", Path: "bundles/inline"}}},
			{Name: "unbuilt", Bundles: []*model.Bundle{{Name: "unbuilt.v1", Source: "quay.io/unbuilt:1", Path: "bundles/unbuilt"}}},
		},
	}
}

func TestChangingACloneLeavesTheOriginal(t *testing.T) {
	original := publication()
	clone := original.Clone()
	expect.Equal(t, clone, original)
	clone.Catalog.Digest = "new"
	clone.Tags["quay.io/app:1"] = "new"
	clone.Findings[0].Why = "new"
	clone.Packages[0].Findings[0].Why = "new"
	clone.Packages[0].Bundles[0].Findings[0].Why = "new"
	for pkg, bundle := range clone.Bundles() {
		pkg.DefaultChannel, bundle.Digest, bundle.RewrittenInCatalog = "new", "new", true
		for _, download := range bundle.Downloads {
			download.Uses[0].After = "new"
		}
	}
	for reference := range clone.References() {
		reference.TagTaken, reference.Uses[0].After = true, "new"
	}
	expect.Equal(t, original, publication())
	if !clone.Extra[0].TagTaken || !clone.Packages[0].Bundles[1].References[0].TagTaken || clone.Packages[0].DefaultChannel != "new" {
		t.Error("the iterators yield copies")
	}
}

func TestModelKnowsNoStorageFormat(t *testing.T) {
	files, err := filepath.Glob("*.go")
	if err != nil || len(files) == 0 {
		t.Fatalf("no source files: %v", err)
	}
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if field, ok := node.(*ast.Field); ok && field.Tag != nil {
				t.Errorf("%s: the field %v has the tag %s", name, field.Names, field.Tag.Value)
			}
		}
	}
}

func TestContentsListsAllThatIsBuiltOnce(t *testing.T) {
	contents := publication().Contents()
	expect.Equal(t, model.Convert(contents, model.Image.Key),
		[]string{"bundles/a@a1", "bundles/a@a2", "bundles/a@originals", "catalog@index", "files@crds", "files@old", "quay.io/app@app", "quay.io/extra@extra"})
	expect.Equal(t, contents[3].Digests(), []string{"amd64", "arm64", "index"})
}

// A bundle with no image needs its path too, for its package's originals.
func TestPathsIncludeBundlesStillToBeBuilt(t *testing.T) {
	expect.Equal(t, publication().Paths(), []string{"bundles/a", "bundles/inline", "bundles/unbuilt", "catalog", "files", "quay.io/app", "quay.io/extra", "runs"})
	expect.Equal(t, (&model.Publication{Catalog: model.Catalog{Path: "catalog"}}).Paths(), []string{"catalog", "runs"})
}

func TestCountLeavesOutWhatEarlierPublicationsLeft(t *testing.T) {
	expect.Equal(t, publication().Count(), model.Counts{Packages: 3, Bundles: 4, Images: 2, Files: 1, Held: 2})
}

func TestBundlesByImageNamesEachBundleOnce(t *testing.T) {
	users := publication().BundlesByImage()
	expect.Equal(t, users["quay.io/app@app"], []string{"a.v1", "a.v2"})
	expect.Equal(t, users["files@crds"], []string{"a.v1", "a.v2"})
	expect.Equal(t, users["bundles/a@a2"], []string{"a.v2"})
	expect.Equal(t, users["quay.io/extra@extra"], nil)
}

func TestBundleKnowsItsOwnImageByTagOrDigest(t *testing.T) {
	bundle := model.Bundle{Source: "quay.io/a:1", SourceDigest: "own"}
	for image, want := range map[ref.Image]bool{
		{Host: "quay.io", Path: "a", Tag: "1"}:                  true,
		{Host: "quay.io", Path: "a", Digest: "own"}:             true,
		{Host: "quay.io", Path: "a", Tag: "2"}:                  false,
		{Host: "quay.io", Path: "a", Tag: "1", Digest: "other"}: false,
		{Host: "quay.io", Path: "b", Digest: "own"}:             false,
	} {
		if got := bundle.IsSource(image); got != want {
			t.Errorf("%s: got %v", image, got)
		}
	}
}

func TestConvertTellsNilFromEmpty(t *testing.T) {
	expect.Equal(t, model.Convert(nil, strconv.Itoa), nil)
	expect.Equal(t, model.Convert([]int{}, strconv.Itoa), []string{})
}
