package traffic_test

import (
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/traffic"
)

func TestOnlyTheContextsWorkCounts(t *testing.T) {
	var counter traffic.Counter
	traffic.From(traffic.NewContext(t.Context(), &counter)).Retries.Add(1)
	traffic.From(t.Context()).Retries.Add(1)
	expect.Equal(t, counter.Retries.Load(), 1)
}
