package resolve_test

import (
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/pipeline/pipelinetest"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestBundleRecordsThePackagesThatMeetItsDependencies(t *testing.T) {
	t.Parallel()
	app := func(version, replaces string, requires map[string]string) sandbox.Operator {
		return sandbox.Operator{Package: "app", Version: version, Replaces: replaces, Requires: requires}
	}
	e := pipelinetest.New(t, etcd, etcdNext, redis,
		app("1.0.0", "", map[string]string{"redis": ">=2.0.0", "etcd": ">=1.0.0"}), // two bundles of etcd meet it
		app("2.0.0", "1.0.0", map[string]string{"redis": ">=3.0.0", "absent": ">=1.0.0"}),
		app("3.0.0", "2.0.0", map[string]string{"app": ">=1.0.0", "etcd": "1.1.0"}))
	e.Upstream.PutImage(operand)

	pub := model.Publication{Packages: mustRun(t, e).Packages}

	got := map[string][]string{}
	for _, b := range pub.Bundles() {
		got[b.Name] = model.Convert(b.Requires, func(p model.Provider) string { return p.Package + " " + strings.Join(p.Channels, ",") })
	}
	expect.EqualFor(t, "requires", got, map[string][]string{
		"app.v1.0.0": {"etcd stable", "redis stable"}, "app.v2.0.0": nil, "app.v3.0.0": {"etcd stable"}, "etcd.v1.0.0": nil, "etcd.v1.1.0": nil, "redis.v2.0.0": nil})
}
