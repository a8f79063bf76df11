package discover_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/pipeline/pipelinetest"
	"github.com/recatalog/recatalog/internal/pipeline/workspace"
	"github.com/recatalog/recatalog/internal/sandbox"
)

const operandInMirror = pipelinetest.Repository + "/" + operandPath + ":v1"

// contest is a catalog in which two versions name one tag with different digests.
type contest struct {
	*pipelinetest.Env
	older, newer string // digests; upstream's tag names the older
}

func newContest(t *testing.T) contest {
	e := pipelinetest.New(t)
	newer := e.Upstream.PutImage(operand, "newer").Digest
	older := e.Upstream.PutImage(operand, "older").Digest
	return contest{e, older, newer}
}

func pinned(o sandbox.Operator, digest string) sandbox.Operator {
	o.Related = []string{operand + "@" + digest}
	return o
}

func operandTags(discovered *workspace.Plan) (tags []workspace.Tag) {
	for _, tag := range discovered.Tags {
		if tag.Path == operandPath {
			tags = append(tags, tag)
		}
	}
	return tags
}

// losers lists the bundles that must name the image by its digest. Each must have a finding that says so.
func losers(t *testing.T, discovered *workspace.Plan) (names []string) {
	t.Helper()
	for _, b := range discovered.Publication.Bundles() {
		lost := slices.ContainsFunc(b.References, func(r model.Reference) bool { return r.TagTaken })
		expect.EqualFor(t, b.Name+" has a finding", slices.Contains(pipelinetest.Kinds(b.Findings), model.TagConflict), lost)
		if lost {
			names = append(names, b.Name)
		}
	}
	return names
}

func TestContestedTagGoesToTheNewestBundle(t *testing.T) {
	t.Parallel()
	c := newContest(t)
	c.Add(pinned(sandbox.Operator{Package: "etcd", Version: "1.9.0"}, c.older), pinned(sandbox.Operator{Package: "etcd", Version: "1.10.0", Replaces: "1.9.0"}, c.newer))

	discovered := c.Discover()

	expect.EqualFor(t, "tags", operandTags(discovered), []workspace.Tag{{Path: operandPath, Tag: "v1", Digest: c.newer}})
	expect.EqualFor(t, "losers", losers(t, discovered), []string{"etcd.v1.9.0"})
}

func TestContestedTagGoesToAUseWithNoDigest(t *testing.T) {
	t.Parallel()
	c := newContest(t)
	c.Add(sandbox.Operator{Package: "etcd", Version: "1.0.0", Args: []string{"--sidecar=" + operand}}, pinned(etcdNext, c.newer))

	discovered := c.Discover()

	expect.EqualFor(t, "tags", operandTags(discovered), []workspace.Tag{{Path: operandPath, Tag: "v1", Digest: c.older}})
	expect.EqualFor(t, "losers", losers(t, discovered), []string{"etcd.v1.1.0"})
}

func TestPublishedTagMovesOnlyOnARefreshOnceNothingNamesItsDigest(t *testing.T) {
	t.Parallel()
	c := newContest(t)
	c.Add(pinned(etcd, c.older))
	c.Publish()
	c.Add(pinned(etcdNext, c.newer))
	for _, step := range []struct {
		versions string
		refresh  bool
	}{{"all", false}, {"all", true}, {"heads", false}} {
		c.Config.Versions, c.Refresh = step.versions, step.refresh
		discovered := c.Discover()
		expect.EqualFor(t, fmt.Sprint("tags of ", step), operandTags(discovered), nil)
		expect.EqualFor(t, fmt.Sprint("losers of ", step), losers(t, discovered), []string{"etcd.v1.1.0"})
	}
	c.Config.Versions, c.Refresh = "heads", true

	discovered := c.Discover()

	expect.EqualFor(t, "tags", operandTags(discovered), []workspace.Tag{{Path: operandPath, Tag: "v1", Digest: c.newer, Move: true}})
	expect.EqualFor(t, "losers", losers(t, discovered), nil)
}

func TestSomeoneElsesTagStaysAndIsNotInTheLock(t *testing.T) {
	t.Parallel()
	c := newContest(t)
	c.Mirror.PutImage(operandInMirror)
	c.Add(pinned(etcd, c.older))

	discovered := c.Discover()

	expect.EqualFor(t, "tags", operandTags(discovered), nil)
	expect.EqualFor(t, "losers", losers(t, discovered), []string{"etcd.v1.0.0"})
	expect.EqualFor(t, "the lock's tags", slices.Collect(maps.Keys(discovered.Publication.Tags)), []string{operatorPath + ":v1.0.0"})
}

func TestReservedTagIsGivenToNoImage(t *testing.T) {
	t.Parallel()
	c := newContest(t)
	c.Add(sandbox.Operator{Package: "etcd", Version: "1.0.0", Related: []string{operandPath + ":" + ref.KeepTag(c.newer) + "@" + c.older}})

	discovered := c.Discover()

	expect.EqualFor(t, "tags", operandTags(discovered), nil)
	expect.EqualFor(t, "losers", losers(t, discovered), []string{"etcd.v1.0.0"})
}
