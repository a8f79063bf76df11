// Package repoint says what a bundle needs from the mirror, and rewrites the
// bundle to take it from there. It uses neither network nor disk, and is safe for concurrent use.
package repoint

import (
	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/refs/recipe"
)

// RulesVersion is the version of the rewriting rules. It goes up when a bundle could come out differently.
const RulesVersion = 3

// inCatalog is the File of a use that only the catalog's copy of a manifest has.
const inCatalog = "catalog"

// Bundle is one bundle under one config.
type Bundle struct {
	Config                 *config.Config
	Package, Name, Version string
}

// Need is one image, with the strongest Kind of its uses.
type Need struct {
	Image    ref.Image
	Kind     model.Kind
	Unpinned bool // some use will carry no digest
	Uses     []model.Use
}

// FileNeed is one download.
type FileNeed struct {
	URL, SHA256 string
	Kind        model.Kind
	Uses        []model.Use
}

// Needs is what a bundle needs, sorted by image and by URL.
type Needs struct {
	Images   []Need
	Files    []FileNeed
	Findings []model.Finding
	Install  model.Install

	Operator Operator
}

// CheckRecipe rejects a package entry whose recipe keys no bundle could satisfy.
func CheckRecipe(c *config.Config, pkg config.Package) error { return recipe.Check(c, pkg) }
