package report

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Trust says whose signatures upstream's catalog, bundles and images were checked for. A report has it if the config has a rule.
type Trust struct {
	Verified   []Verified `json:"verified"`
	NotCovered []string   `json:"notCovered"` // no rule demands a signature of these
}

// Verified is one signature that met a rule.
type Verified struct {
	Image  string `json:"image"`
	Rule   string `json:"rule"` // its images
	Signer string `json:"signer"`
}

func newTrust(pub *model.Publication) *Trust {
	if pub.TrustHash == "" {
		return nil
	}
	t, isVerified := &Trust{Verified: []Verified{}, NotCovered: []string{}}, map[ref.Image]bool{}
	for _, v := range pub.Verified {
		t.Verified, isVerified[v.Image] = append(t.Verified, Verified{v.Image.String(), v.Rule, v.Signer}), true
	}
	if !slices.ContainsFunc(pub.Verified, func(v model.Verification) bool { return v.Image.Digest == pub.Source.Digest }) {
		t.NotCovered = append(t.NotCovered, pub.Source.Catalog) // it may be a directory
	}
	for _, image := range pub.Upstreams() {
		if image.Digest != pub.Source.Digest && !isVerified[image.At(image.Digest)] {
			t.NotCovered = append(t.NotCovered, image.At(image.Digest).String())
		}
	}
	slices.Sort(t.NotCovered)
	t.NotCovered = slices.Compact(t.NotCovered)
	return t
}

// Line sums it up.
func (t *Trust) Line() string {
	return fmt.Sprintf("Upstream's signature was verified for %s, counting bundles and the catalog; no trust rule covers %d.", english.Plural(len(t.Verified), "image", ""), len(t.NotCovered))
}
