package cluster

import (
	"fmt"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
)

type digestMirrorsSpec struct {
	Rules []rule `yaml:"imageDigestMirrors"`
}

type tagMirrorsSpec struct {
	Rules []rule `yaml:"imageTagMirrors"`
}

// mirrorSets are OpenShift's. Both have every rule, since an operator may ask for any image either way.
func mirrorSets(pub *model.Publication, c *config.Config) []file {
	const api = "config.openshift.io/v1"
	rules := rulesFor(referencesOf(pub), c.Layout())
	meta := metadata{Name: "recatalog-" + catalogName(c), Labels: map[string]string{catalogLabel: catalogName(c)}}
	notes := []string{"For OpenShift. If the mirror requires credentials, they must be in the global pull secret."}
	if len(rules.changed) > 0 {
		notes = append(notes, fmt.Sprintf("Images that are mirrored under another tag or digest, and that these rules cannot redirect: %d.", len(rules.changed)))
	}
	return []file{
		{kind: IDMS, notes: notes, objects: []object{newObject(api, "ImageDigestMirrorSet", meta, digestMirrorsSpec{rules.all()})}},
		{kind: ITMS, notes: notes, objects: []object{newObject(api, "ImageTagMirrorSet", meta, tagMirrorsSpec{rules.all()})}},
	}
}
