package discover_test

import (
	"testing"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/pipeline/pipelinetest"
	"github.com/recatalog/recatalog/internal/sandbox"
)

// The catalog stays as it is in each case, and no read has failed.
func TestCheckSeesTheCureOfWhatCouldBeReadButNotUsed(t *testing.T) {
	t.Parallel()
	const bundle, image, url = "quay.io/app/bundle:v1.0.0", "quay.io/app/operator:v1.0.0", "https://example.com/data"
	app := sandbox.Operator{Package: "app", Version: "1.0.0"}
	for name, c := range map[string]struct {
		cause, cure func(*pipelinetest.Env)
		reason      string
	}{
		"a bundle's tag": {
			func(e *pipelinetest.Env) { e.Upstream.PutImage(bundle, "no archive") },
			func(e *pipelinetest.Env) { e.Upstream.PutImage(bundle, "another") },
			"upstream now has new content at " + bundle},
		"an image's tag": {
			func(e *pipelinetest.Env) {
				e.Config.Images.Platforms = []string{"linux/amd64"}
				e.Upstream.PutIndex(image, "arm64")
			},
			func(e *pipelinetest.Env) { e.Upstream.PutIndex(image, "arm64", "amd64") },
			"upstream now has new content at " + image},
		"a web page in place of a file": {
			func(e *pipelinetest.Env) {
				e.Config.Packages = []config.Package{{Name: "db"}, {Name: "app", Recipe: config.Recipe{Files: []config.File{{URL: url}}}}}
				e.Upstream.PutFile(url, []byte("<html>Blocked</html>"))
			},
			func(e *pipelinetest.Env) { e.Upstream.PutFile(url, []byte("right")) },
			"upstream now has " + url},
		"a file's checksum": {
			func(e *pipelinetest.Env) {
				e.Config.Packages = []config.Package{{Name: "db"}, {Name: "app", Recipe: config.Recipe{Files: []config.File{{URL: url, SHA256: ref.Hex(ref.Digest([]byte("right")))}}}}}
				e.Upstream.PutFile(url, []byte("wrong"))
			},
			func(e *pipelinetest.Env) { e.Upstream.PutFile(url, []byte("right")) },
			"upstream now has " + url},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := pipelinetest.New(t, app, sandbox.Operator{Package: "db", Version: "1.0.0"})
			e.Config.OnMissing = config.Hold
			c.cause(e)
			expect.EqualFor(t, "held", e.Publish().Count().Held, 1)
			expect.EqualFor(t, "reasons before the cure", reasons(t, e), []string{})
			c.cure(e)
			expect.EqualFor(t, "reasons", reasons(t, e), []string{c.reason})
		})
	}
}

func TestNewRulesRetryABundleThatWasLeftOut(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		findings []model.Finding
		want     []string
	}{
		{nil, []string{}},
		{[]model.Finding{{Kind: model.Missing, File: "catalog", Field: "image"}}, []string{"this recatalog has newer rules than the one that left a bundle out"}},
	} {
		e := pipelinetest.New(t, sandbox.Operator{Package: "app", Version: "1.0.0"})
		plan, pub := e.ThroughRewrite()
		pub.Rules, pub.Packages[0].Findings = 1, c.findings
		_, err := e.SignStage().Run(t.Context(), plan, pub)
		expect.NoError(t, err)
		_, err = e.PublishStage().Run(t.Context(), plan, pub)
		expect.NoError(t, err)

		expect.EqualFor(t, "reasons", reasons(t, e), c.want)

		e.Publish()
		expect.EqualFor(t, "reasons after a run", reasons(t, e), []string{})
	}
}

func reasons(t *testing.T, e *pipelinetest.Env) []string {
	t.Helper()
	status, err := e.DiscoverStage().Check(t.Context())
	expect.NoError(t, err)
	return status.Reasons
}
