package fault_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/fault"
)

var errDenied = errors.New("denied")

func TestErrorsIsSeesThroughAList(t *testing.T) {
	var failures fault.Collector
	failures.Add(fault.New("a", nil, fault.Advise(fmt.Errorf("pulling: %w", errDenied), "log in")))
	failures.Add(fault.Failure{Image: "b", Cause: "read from a file, with no error value"})
	failures.AddError(&fs.PathError{Op: "open", Path: "plan.json", Err: fs.ErrNotExist})
	err := fmt.Errorf("copy: %w", failures.Err(t.Context()))
	if !errors.Is(err, errDenied) || !errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		t.Errorf("errors.Is is wrong about %v", err)
	}
	if got := fault.Of(err); len(got) != 3 {
		t.Errorf("Of found %d failures, want 3", len(got))
	}
}

func TestIsUsage(t *testing.T) {
	usage := fault.Usagef("sign.key: %w", errDenied)
	for name, c := range map[string]struct {
		err  error
		want bool
	}{
		"no error":                 {nil, false},
		"another error":            {errDenied, false},
		"a usage error":            {usage, true},
		"wrapped":                  {fault.Advise(fmt.Errorf("config: %w", usage), "fix it"), true},
		"among a stage's failures": {fault.List{fault.New("a", nil, usage)}, false},
	} {
		if got := fault.IsUsage(c.err); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
	if !errors.Is(usage, errDenied) {
		t.Error("a usage error hides its cause")
	}
}

func TestFailureNamesSubjectCauseAndFix(t *testing.T) {
	advised := fault.Advise(errDenied, "log in")
	for want, failure := range map[string]fault.Failure{
		"quay.io/a (in a.v1, a.v2): pulling: denied; log in":   fault.New("quay.io/a", []string{"a.v1", "a.v2"}, fmt.Errorf("pulling: %w", advised)),
		"(in a.v1): denied; ask an admin":                      fault.New("", []string{"a.v1"}, fault.Advise(advised, "ask an admin")),
		"denied; run again; work that is done is not repeated": fault.New("", nil, errDenied),
		"quay.io/a: set sign.key":                              fault.New("quay.io/a", nil, fault.Usagef("set sign.key")),
	} {
		if got := failure.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCollectorSortsAndMergesByImageAndCause(t *testing.T) {
	var failures fault.Collector
	failures.AddError(nil)
	if err := failures.Err(t.Context()); err != nil {
		t.Fatalf("with no failure: %v", err)
	}
	failures.Add(fault.Failure{Image: "b", Cause: "denied", Bundles: []string{"v2", "v1"}}, fault.Failure{Image: "a", Cause: "missing"})
	failures.AddError(fault.List{{Image: "b", Cause: "corrupt"}, {Image: "b", Cause: "denied", Bundles: []string{"v3", "v1"}}})
	want := "a: missing\nb: corrupt\nb (in v1, v2, v3): denied"
	if err := failures.Err(t.Context()); err == nil || err.Error() != want {
		t.Errorf("got:\n%v\nwant:\n%s", err, want)
	}
}

func TestCancellationHidesTheFailuresThatFollowFromIt(t *testing.T) {
	terminated := errors.New("terminated")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(terminated)
	var failures fault.Collector
	failures.AddError(errDenied)
	if err := failures.Err(ctx); !errors.Is(err, terminated) || errors.Is(err, errDenied) {
		t.Errorf("got %v", err)
	}
	if err := fault.Stopped(ctx); !errors.Is(err, terminated) || !strings.Contains(fault.Of(err)[0].Next, "resume") {
		t.Errorf("got %v", fault.Of(err))
	}
}

func TestNearest(t *testing.T) {
	known := []string{"etcd", "argocd-operator", "elastic-cloud-eck", "keda", "kedify", "kiali"}
	for name, want := range map[string]string{
		"argocd-opreator": "argocd-operator",
		"KIALI":           "kiali",
		"eck":             "elastic-cloud-eck", // a part of a name beats two edits
		"kedi":            "keda",              // but not one
	} {
		if got := fault.Nearest(name, known); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	if got := fault.Nearest("etcd", nil); got != "" {
		t.Errorf("with no known names: got %q", got)
	}
}
