package report_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/report"
)

func TestARedirectOffersOnlyTheWaysThatWork(t *testing.T) {
	const nodes, resource = "apply node rules", "point spec.image in your resource at registry.corp.example/olm/quay.example/team/db"
	for name, c := range map[string]struct {
		change       func(*model.Reference)
		says, config string
		hasNodeRules bool
	}{
		"a variable":   {func(r *model.Reference) { r.Uses[0].Override = "DB_IMAGE" }, "set DB_IMAGE", "  env:\n    DB_IMAGE: ${image ${embedded quay.example/team/db}}\n", true},
		"a repository": {func(r *model.Reference) { r.Uses[0].Override, r.Uses[0].Before = "--db", r.Source.Name() }, "set --db", "  args:\n  - --db=${repository ${embedded quay.example/team/db}}\n", true},
		"a guess":      {func(r *model.Reference) { r.Uses[0].Override, r.Uses[0].Guessed = "DB_IMAGE", true }, "admission policy", "", true},
		"hostile text": {func(r *model.Reference) { r.Uses[0].Override = "A: b\n- name: other" }, "admission policy", "", true},
		"a chart": {func(r *model.Reference) {
			r.Uses[0].File, r.Uses[0].Field = "/opt/helm/helm-charts/db/values.yaml", "image"
		}, resource, "", true},
		"a substitute": {func(r *model.Reference) { r.Upstream.Path = "team/other" }, "admission policy", "", false},
	} {
		pkg, r := operator("app", "1.0.0"), embedded("db", "16", "")
		c.change(&r)
		pkg.Bundles[0].References = append(pkg.Bundles[0].References, r)
		told := newReport(publication(pkg)).Packages[0]
		expect.EqualFor(t, name, []string{string(told.Offline), string(told.Status)}, []string{"redirect", "needs-attention"})
		expect.Contains(t, told.Findings[0].Next, c.says)
		expect.EqualFor(t, name+": node rules", strings.Contains(told.Findings[0].Next, nodes), c.hasNodeRules)
		expect.EqualFor(t, name, strings.TrimPrefix(told.Findings[0].Config, "packages:\n- name: app\n"), c.config)
	}
}

func TestVerdictsFitATaskResultWithTheWorstFirst(t *testing.T) {
	var packages []model.Package
	for n := range 400 {
		packages = append(packages, operator(fmt.Sprint("operator-", n), "1.0.0"))
	}
	packages[399].Name, packages[399].Bundles[0].Inspected = "$(a),b=c", 0
	got := report.Verdicts(publication(packages...))
	if len(got) > 2000 || !strings.HasPrefix(got, "__a__b_c=unchecked,operator-0=ready,") || !strings.HasSuffix(got, "=ready,...") {
		t.Error(got)
	}
}
