package metrics

import (
	"fmt"
	"strings"
)

// Outcome is what a PipelineRun's result says of one catalog.
type Outcome struct {
	Catalog   string // its name and tag in the mirror
	Published bool   // publish finished, even with nothing to do
	Traffic
}

const (
	outcomeFormat = "%s %t %d %d %d"
	maxResult     = 2000 // a Task's results share 4096 bytes
)

// EncodeOutcomes makes a Task's result, of as many as fit.
func EncodeOutcomes(outcomes []Outcome) string {
	var text strings.Builder
	for _, o := range outcomes {
		if item := fmt.Sprintf(outcomeFormat+",", o.Catalog, o.Published, o.Downloaded, o.Uploaded, o.Retries); text.Len()+len(item) <= maxResult {
			text.WriteString(item)
		}
	}
	return strings.TrimSuffix(text.String(), ",")
}

// DecodeOutcomes returns them by catalog, and leaves out what it cannot read.
func DecodeOutcomes(result string) map[string]Outcome {
	outcomes := map[string]Outcome{}
	for item := range strings.SplitSeq(result, ",") {
		var o Outcome
		if _, err := fmt.Sscanf(item, outcomeFormat, &o.Catalog, &o.Published, &o.Downloaded, &o.Uploaded, &o.Retries); err == nil {
			outcomes[o.Catalog] = o
		}
	}
	return outcomes
}
