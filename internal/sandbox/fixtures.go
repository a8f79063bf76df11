package sandbox

import (
	"github.com/recatalog/recatalog/fixtures"
)

// PutFixtures puts every bundle of fixtures/, the images and downloads that
// their operators need, and a catalog of them all at CatalogImage.
func (u *Upstream) PutFixtures() []Bundle {
	u.t.Helper()
	for _, image := range fixtures.Images() {
		var layers []Layer
		if contents := fixtures.Contents(parse(u.t, image).Name()); contents != nil {
			layers = []Layer{{Seed: "base", Size: 4096}, {Files: ReadFiles(u.t, contents)}, {Size: 1024}}
		}
		u.PutImage(image, Image{Layers: layers})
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
