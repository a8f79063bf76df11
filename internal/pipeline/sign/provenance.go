package sign

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/signature"
)

// ProvenanceType is what cosign calls slsaprovenance1.
const ProvenanceType = "https://slsa.dev/provenance/v1"

// provenance is SLSA's, with the fields that docs/reference/signatures.md describes.
type provenance struct {
	BuildDefinition struct {
		BuildType  string `json:"buildType"`
		Parameters struct {
			Source      string   `json:"source"`
			Destination string   `json:"destination"`
			Config      resource `json:"config"`
		} `json:"externalParameters"`
		Dependencies []resource `json:"resolvedDependencies"`
	} `json:"buildDefinition"`
	RunDetails struct {
		Builder struct {
			ID      string            `json:"id"`
			Version map[string]string `json:"version"`
		} `json:"builder"`
		Metadata struct {
			StartedOn time.Time `json:"startedOn,omitzero"`
		} `json:"metadata"`
		Byproducts []resource `json:"byproducts,omitempty"`
	} `json:"runDetails"`
}

type resource struct {
	Name   string            `json:"name,omitempty"`
	URI    string            `json:"uri,omitempty"`
	Digest map[string]string `json:"digest"`
}

func newResource(name, uri, digest string) resource {
	return resource{name, uri, map[string]string{"sha256": ref.Hex(digest)}}
}

func (s *Stage) describe(pub *model.Publication) (p provenance) {
	const project = "https://github.com/recatalog/recatalog"
	build, run := &p.BuildDefinition, &p.RunDetails
	build.BuildType, run.Builder.ID, run.Builder.Version = project+"/rebuild/v1", project, map[string]string{"recatalog": s.Version}
	build.Parameters.Source, build.Parameters.Destination = pub.Source.Catalog, s.Store.Config.PulledCatalog().String()
	build.Parameters.Config, run.Metadata.StartedOn = newResource("", "", pub.ConfigHash), pub.Time
	build.Dependencies = []resource{newResource("catalog", pub.Source.Catalog, pub.Source.Digest)}
	for _, b := range pub.Bundles() {
		if b.Digest != "" {
			build.Dependencies = append(build.Dependencies, newResource(b.Name, b.Source, b.SourceDigest))
			run.Byproducts = append(run.Byproducts, newResource(b.Name, s.Store.Mirror.Layout.PullAs.Join(b.Path).Name(), b.Digest))
		}
	}
	return p
}

// attest describes the first run that built this catalog. A later one with the same result adds nothing, or the attestations would only grow.
func (s *Stage) attest(ctx context.Context, pub *model.Publication) error {
	predicate, err := json.Marshal(s.describe(pub))
	if err != nil {
		return err
	}
	_, err = s.Signer.Attest(ctx, signature.Subject{Path: pub.Catalog.Path, Digest: pub.Catalog.Digest}, ProvenanceType, predicate)
	if errors.Is(err, store.ErrRefused) { // earlier releases did not need it
		logging.From(ctx).Warn(fmt.Sprintf("the catalog has no provenance, since the mirror refuses an attestation: %v; have it allow layers of the type application/vnd.dsse.envelope.v1+json", err))
		return nil
	} else if err != nil {
		return fmt.Errorf("the catalog's provenance: %w", err)
	}
	return nil
}
