package lock

import (
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

const (
	v1ArtifactType = "application/vnd.recatalog.lock.v1"
	v1LayerType    = "application/vnd.recatalog.lock.v1+json+gzip"
)

// migrateV1 derives what format 1 did not record. Originals and dependencies come with the next publication.
func migrateV1(pub *model.Publication) {
	pub.Serial, pub.Pending = model.Serial{Number: 1}, nil
	seen := map[model.Pending]bool{}
	add := func(image ref.Image, url string) {
		if pending := (model.Pending{Image: image, URL: url}); !seen[pending] {
			seen[pending] = true
			pub.Pending = append(pub.Pending, pending)
		}
	}
	findings := slices.Clone(pub.Findings)
	for _, pkg := range pub.Packages {
		findings = append(findings, pkg.Findings...)
	}
	for _, f := range findings {
		if f.Kind != model.Missing {
			continue
		}
		if strings.HasPrefix(f.Value, "http://") || strings.HasPrefix(f.Value, "https://") {
			add(ref.Image{}, f.Value)
		} else if image, err := ref.Parse(f.Value); err == nil {
			add(image, "")
		}
	}
	for _, b := range pub.Bundles() {
		for _, u := range b.Unmirrored {
			if u.Retry {
				add(u.Source, u.URL)
			}
		}
	}
}
