package model

import (
	"maps"
	"slices"
)

// Join has the images and files of several catalogs in one mirror, and the rest of the first. Its lists are not sorted.
// The other catalogs' own images count as tags.
func Join(all []*Publication) *Publication {
	joined := *all[0]
	joined.Tags = map[string]string{}
	maps.Copy(joined.Tags, all[0].Tags)
	for _, pub := range all[1:] {
		joined.Packages, joined.Extra = slices.Concat(joined.Packages, pub.Packages), slices.Concat(joined.Extra, pub.Extra)
		joined.Images, joined.Files = slices.Concat(joined.Images, pub.Images), slices.Concat(joined.Files, pub.Files)
		maps.Copy(joined.Tags, pub.Tags)
		joined.Tags[pub.Catalog.Path+":"+pub.Catalog.Destination.Tag] = pub.Catalog.Digest
	}
	return &joined
}
