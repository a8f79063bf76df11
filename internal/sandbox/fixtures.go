package sandbox

import (
	"github.com/recatalog/recatalog/fixtures"
)

// PutFixtures puts every bundle of fixtures/, the images and downloads that
// their operators need, and a catalog of them all at CatalogImage.
func (u *Upstream) PutFixtures() []Bundle {
	u.t.Helper()
	for _, image := range fixtures.Images() {
		u.PutImage(image, Image{})
	}
	for address, tree := range fixtures.Tarballs() {
		u.PutFile(address, ReadFiles(u.t, tree).Tarball(u.t))
	}
	var bundles []Bundle
	for _, tree := range fixtures.Bundles() {
		bundles = append(bundles, u.PutBundle(ReadFiles(u.t, tree)))
	}
	u.PutCatalog(CatalogImage, Catalog{Bundles: bundles})
	return bundles
}
