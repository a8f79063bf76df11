package metrics_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/metrics"
)

func TestRunsCountInAnyOrderAndSurviveTheFile(t *testing.T) {
	run := func(ended int64, failed bool, traffic *metrics.Traffic) metrics.Run {
		return metrics.Run{Started: time.Unix(ended, -1.5e9), Ended: time.Unix(ended, 0), Failed: failed, Traffic: traffic}
	}
	runs := []metrics.Run{run(1_800_000_000, false, nil), run(1_800_000_100, false, &metrics.Traffic{Downloaded: 5}), run(1_800_000_200, true, nil)}
	for range 2 {
		path := filepath.Join(t.TempDir(), "metrics.prom")
		for _, one := range runs {
			expect.NoError(t, metrics.UpdateFile(path, func(s metrics.Set) { s.AddRun("m.io/c:v1", one) }))
		}
		s, err := metrics.ReadFile(path)
		expect.NoError(t, err)
		var text strings.Builder
		expect.NoError(t, s.Write(&text))
		expect.Equal(t, slices.DeleteFunc(strings.Split(text.String(), "\n"), func(line string) bool { return !strings.HasPrefix(line, "recatalog") }), []string{
			`recatalog_last_run_duration_seconds{catalog="m.io/c:v1"} 1.5`,
			`recatalog_last_run_failed{catalog="m.io/c:v1"} 1`,
			`recatalog_last_run_timestamp_seconds{catalog="m.io/c:v1"} 1800000200`,
			`recatalog_last_success_timestamp_seconds{catalog="m.io/c:v1"} 1800000100`})
		slices.Reverse(runs)
	}
}

func TestOutcomesFitATasksResult(t *testing.T) {
	one := metrics.Outcome{Catalog: "team/db:v1", Published: true, Traffic: metrics.Traffic{Downloaded: 1 << 40, Uploaded: 2, Retries: 3}}
	result := metrics.EncodeOutcomes(slices.Repeat([]metrics.Outcome{one}, 500))
	if len(result) > 2000 {
		t.Errorf("it has %d bytes", len(result))
	}
	expect.Equal(t, metrics.DecodeOutcomes(result+",damaged"), map[string]metrics.Outcome{one.Catalog: one})
}
