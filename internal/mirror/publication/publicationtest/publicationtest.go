// Package publicationtest gives tests a mirror in an OCI layout.
package publicationtest

import (
	"testing"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/oci/layout"
)

// NewStore opens the mirror in dir as a new run would, with nothing remembered.
func NewStore(t *testing.T, dir string) publication.Store {
	t.Helper()
	target, err := layout.Open(dir)
	expect.NoError(t, err)
	c := config.Defaults()
	c.Destination.Repository = "mirror.example.com/olm"
	return publication.Store{Config: c, Mirror: mirror.New(target, c.Layout(), 2)}
}
