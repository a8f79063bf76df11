package resolve_test

import (
	"fmt"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/pipeline/pipelinetest"
	"github.com/recatalog/recatalog/internal/sandbox"
)

const operandRepo = "ghcr.io/etcd/operand"

// putAttested stores an index of amd64, arm64 and amd64's attestation, and returns it with that attestation's name.
func putAttested(e *pipelinetest.Env) (index *oci.Manifest, attestation string) {
	children := e.Upstream.PutIndex(operand, "amd64", "arm64").Manifests
	statement := e.Upstream.PutImage(operand + "-statement").Descriptor()
	statement.Platform = &v1.Platform{OS: "unknown", Architecture: "unknown"}
	statement.Annotations = map[string]string{"vnd.docker.reference.digest": children[0].Digest}
	return e.Upstream.Put(operand, oci.Index(types.OCIImageIndex, append(children, statement))), operandRepo + "@" + statement.Digest
}

func needing(image string) sandbox.Operator {
	return sandbox.Operator{Package: "db", Version: "1.0.0", Env: map[string]string{"RELATED_IMAGE_DB": image}, Related: []string{image}}
}

func TestIndexIsMirroredWithoutItsLostAttestation(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		platforms []string
		nested    bool
		manifests int
	}{"all platforms": {nil, false, 2}, "one platform": {[]string{"linux/amd64"}, false, 1}, "nested": {nil, true, 3}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := pipelinetest.New(t)
			index, attestation := putAttested(e)
			if c.nested {
				index = e.Upstream.Put(operand, oci.Index(types.OCIImageIndex, []oci.Descriptor{index.Descriptor()}))
			}
			e.Add(needing(operandRepo + "@" + index.Digest))
			e.Config.Images.Platforms = c.platforms
			e.Discover() // leaves the attestation in the workspace
			e.Upstream.Remove(attestation)

			pub := e.Publish()

			b := pub.Packages[0].Bundles[0]
			expect.EqualFor(t, "findings", pipelinetest.Kinds(b.Findings), []model.FindingKind{model.LostAttestation})
			expect.Contains(t, b.Findings[0].Why, "attestation", "signature of "+index.Digest)
			expect.EqualFor(t, "manifests", len(pub.Images[0].Children), c.manifests)
			mirrored := pipelinetest.Repository + "/" + operandRepo + "@" + pub.Images[0].Digest
			expect.EqualFor(t, "the new index", e.Mirror.Digest(mirrored), pub.Images[0].Digest)
			expect.Contains(t, fmt.Sprint(e.Mirror.Unpack(pipelinetest.Repository+"/"+b.Image().Key())), mirrored)

			next := needing(operandRepo + "@" + index.Digest)
			next.Version, next.Replaces = "1.1.0", "1.0.0"
			e.Add(next)
			reusing := e.Discover().Publication.Packages[0].Bundles[1]
			expect.EqualFor(t, "a later bundle's findings", pipelinetest.Kinds(reusing.Findings), []model.FindingKind{model.LostAttestation})
		})
	}
}

func TestOnlyAnAttestationThatIsNotFoundIsLeftOut(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		child int
		class error
	}{{2, store.ErrUnavailable}, {2, store.ErrForbidden}, {2, store.ErrCorrupt}, {1, store.ErrNotFound}} {
		e := pipelinetest.New(t, needing(operand))
		index, _ := putAttested(e)
		e.Upstream.Fail(pipelinetest.Manifest, operandRepo+"@"+index.Manifests[c.child].Digest, c.class)

		_, err := run(t, e)

		expect.ErrorIs(t, err, c.class)
	}
}

func TestPublishedIndexKeepsAnAttestationThatUpstreamLosesLater(t *testing.T) {
	t.Parallel()
	e := pipelinetest.New(t, needing(operand))
	_, attestation := putAttested(e)
	before := e.Publish()
	e.Upstream.Remove(attestation)
	e.Refresh, e.Workspace.Dir = true, t.TempDir()

	expect.EqualFor(t, "the catalog", e.Publish().Catalog.Digest, before.Catalog.Digest)
}
