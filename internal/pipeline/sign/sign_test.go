package sign_test

import (
	"slices"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/pipeline/pipelinetest"
	"github.com/recatalog/recatalog/internal/sandbox"
	"github.com/recatalog/recatalog/internal/signature"
)

const operator = "quay.io/etcd/operator:v1.0.0"

// newEnv has one bundle, whose one image is an index of two.
func newEnv(t *testing.T) (*pipelinetest.Env, *oci.Manifest) {
	e := pipelinetest.New(t, sandbox.Operator{Package: "etcd", Version: "1.0.0"})
	return e, e.Upstream.PutIndex(operator, "amd64", "arm64")
}

// paths lists the subjects' repositories, sorted, with "lock" for a lock.
func paths(subjects []signature.Subject) []string {
	return slices.Sorted(slices.Values(model.Convert(subjects, func(s signature.Subject) string {
		if s.Claims.Type != "" {
			return s.Claims.Type
		}
		return s.Path
	})))
}

// A package's originals are beside its bundles.
var everything = []string{"bundles/etcd", "bundles/etcd", "catalog", "lock", "quay.io/etcd/operator", "quay.io/etcd/operator", "quay.io/etcd/operator"}

func TestSignsEveryManifestAndTheLockLast(t *testing.T) {
	t.Parallel()
	e, index := newEnv(t)
	discovered, pub := e.ThroughRewrite()

	written, err := e.SignStage().Run(t.Context(), discovered, pub)
	expect.NoError(t, err)

	calls := e.Keys.TakeCalls()
	expect.EqualFor(t, "subjects", paths(calls), everything)
	expect.EqualFor(t, "written", written, len(everything))
	for _, digest := range []string{index.Digest, index.Manifests[0].Digest, index.Manifests[1].Digest} {
		expect.EqualFor(t, digest+" is signed", slices.Contains(calls, signature.Subject{Path: "quay.io/etcd/operator", Digest: digest}), true)
	}
	last := calls[len(calls)-1]
	expect.EqualFor(t, "the last claims", last.Claims, signature.Claims{Type: "lock", Destination: pipelinetest.CatalogTag, Catalog: pub.Catalog.Digest})
	expect.EqualFor(t, "the stored lock", e.Mirror.Digest(pipelinetest.Repository+"/catalog@"+last.Digest), last.Digest)
	expect.EqualFor(t, "the catalog's tag", e.Mirror.Digest(pipelinetest.CatalogTag), "")

	written, err = e.SignStage().Run(t.Context(), discovered, pub)
	expect.NoError(t, err)
	expect.EqualFor(t, "written in a rerun", written, 0)
}

func TestSkipsWhatThisKeySignedInAnEarlierRun(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name   string
		change func(*pipelinetest.Env)
		want   []string
	}{
		{"no change", func(*pipelinetest.Env) {}, nil},
		{"new package", func(e *pipelinetest.Env) { e.Add(sandbox.Operator{Package: "redis", Version: "2.0.0"}) },
			[]string{"bundles/redis", "bundles/redis", "catalog", "lock", "quay.io/redis/operator"}},
		{"refresh", func(e *pipelinetest.Env) { e.Refresh = true }, everything},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			e, _ := newEnv(t)
			e.Publish()
			c.change(e)

			e.ThroughSign()

			expect.EqualFor(t, "subjects", paths(e.Keys.TakeCalls()), c.want)
		})
	}
}

func TestNewKeySignsEarlierPublicationsToo(t *testing.T) {
	t.Parallel()
	e, _ := newEnv(t)
	var want []signature.Subject
	for _, name := range []string{"redis", "vault"} {
		e.Add(sandbox.Operator{Package: name, Version: "1.0.0"})
		e.Publish()
		locked, err := e.Store().Current(t.Context())
		expect.NoError(t, err)
		want = append(want, e.Store().LockSubjects(locked.LockDigest, locked.Catalog.Digest)...)
		for _, image := range locked.Contents() {
			for _, digest := range image.Digests() {
				want = append(want, signature.Subject{Path: image.Path, Digest: digest})
			}
		}
	}
	e.Keys.Key = "second-key"

	e.ThroughSign()

	for _, subject := range want {
		signers, err := e.Keys.Verify(t.Context(), subject)
		expect.NoError(t, err)
		expect.EqualFor(t, "signers of "+subject.Path+"@"+subject.Digest, signers, []string{"first-key", "second-key"})
	}
}

func TestCountsTheSignaturesWrittenBeforeRun(t *testing.T) {
	t.Parallel()
	e, _ := newEnv(t)
	discovered, pub := e.ThroughRewrite()
	stage := e.SignStage()
	expect.NoError(t, stage.Image(t.Context(), pub.Images[0]))

	written, err := stage.Run(t.Context(), discovered, pub)
	expect.NoError(t, err)

	expect.EqualFor(t, "written", written, len(everything))
}

func TestFailureLeavesTheLockUnsignedAndStopsNoOtherImage(t *testing.T) {
	t.Parallel()
	e, index := newEnv(t)
	discovered, pub := e.ThroughRewrite()
	e.Keys.Faults = map[string]error{index.Digest: store.ErrUnavailable}
	e.Mirror.ClearCalls()

	_, err := e.SignStage().Run(t.Context(), discovered, pub)

	failure := pipelinetest.OneFailure(t, err)
	expect.EqualFor(t, "image", failure.Image, pipelinetest.Repository+"/quay.io/etcd/operator@"+index.Digest)
	expect.EqualFor(t, "bundles", failure.Bundles, []string{"etcd.v1.0.0"})
	expect.ErrorIs(t, err, store.ErrUnavailable)
	expect.EqualFor(t, "subjects", paths(e.Keys.TakeCalls()), slices.DeleteFunc(slices.Clone(everything), func(path string) bool { return path == "lock" }))
	expect.EqualFor(t, "writes", e.Mirror.Writes(), nil)
}
