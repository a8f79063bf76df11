package discover

import (
	"strings"
	"testing"
	"time"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/pipeline/discover/resolve"
)

func TestAdmit(t *testing.T) {
	on := func(id string, day int) model.Export {
		return model.Export{ID: id, Time: time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC)}
	}
	first, second := on("first", 1), on("second", 5)
	last := &model.Publication{Source: model.Source{Catalog: "quay.io/a/catalog@sha256:1"}, Imports: []model.Export{first, second}}
	for name, c := range map[string]struct {
		export model.Export
		since  []model.Export
		source string
		want   string
	}{
		"the last again":                {export: second, since: []model.Export{on("forgotten", 1)}},
		"from an earlier receipt":       {export: on("new", 6), since: []model.Export{first}},
		"from any of several":           {export: on("new", 6), since: []model.Export{on("other", 2), second}},
		"after a clock was set back":    {export: on("new", 2), since: []model.Export{second}},
		"whole, of a new digest":        {export: on("new", 6), source: "quay.io/a/catalog@sha256:2"},
		"of a new source, on purpose":   {export: on("new", 6), since: []model.Export{second}, source: "quay.io/b/catalog"},
		"of a new source, by mistake":   {export: on("new", 6), source: "quay.io/b/catalog", want: "would replace"},
		"older":                         {export: on("late", 4), since: []model.Export{first}, want: "outdated"},
		"imported before, a clock fast": {export: on("first", 9), want: "outdated"},
		"after one that never came":     {export: on("new", 7), since: []model.Export{on("lost", 6)}, want: "skipped"},
	} {
		from := &resolve.Import{Publication: &model.Publication{Source: last.Source}, Export: c.export, Since: c.since}
		if c.source != "" {
			from.Source.Catalog = c.source
		}
		if err := admit(from, last); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
