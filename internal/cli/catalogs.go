package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/report"
)

// action is a command's work for one catalog. It prints its result with emit.
type action func(ctx context.Context, w *wiring) error

// fields is a JSON object.
type fields map[string]json.RawMessage

// reported ends a command whose failures are printed already, with that exit code.
type reported int

func (r reported) Error() string { return fmt.Sprintf("exit code %d", int(r)) }

// forEach wires the catalogs, and runs do for each.
func (a *app) forEach(ctx context.Context, n needs, do action) error {
	all, err := a.wireAll(ctx, n)
	if err != nil {
		return err
	}
	return a.runEach(ctx, all, do, nil)
}

// runEach goes on after a catalog has failed, and prints one JSON document for all. finish, if set, completes the result if any has succeeded.
func (a *app) runEach(ctx context.Context, all []*wiring, do action, finish func(merged fields, text io.Writer) error) error {
	if len(all) == 1 {
		return do(ctx, all[0])
	}
	var results []fields
	var codes []int
	for n, w := range all {
		all[n] = nil // its plan may be large
		w.Started = time.Now().UTC().Truncate(time.Millisecond)
		result, code := a.runOne(logging.With(ctx, "catalog", w.name), w, do)
		results, codes = append(results, result), append(codes, code)
	}
	succeeded := slices.Contains(codes, exitOK) || slices.Contains(codes, exitHeld)
	merged := mergeResults(results, a.resultNames)
	var text strings.Builder
	if finish != nil && succeeded {
		if err := finish(merged, &text); err != nil {
			return err
		}
	}
	if err := emit(a, merged, func(out io.Writer) { fmt.Fprint(out, &text) }); err != nil {
		return err
	}
	code := slices.MaxFunc(codes, func(a, b int) int { return severity(a) - severity(b) })
	if code == exitOK || a.flags.keepGoing && succeeded && ctx.Err() == nil {
		return nil
	}
	return reported(code)
}

func severity(code int) int {
	return slices.Index([]int{exitOK, exitHeld, exitFailed, exitUsage}, code)
}

func (a *app) runOne(ctx context.Context, w *wiring, do action) (result fields, code int) {
	logging.From(ctx).Info("catalog " + w.name)
	a.collecting = &collected{name: w.name, result: fields{}}
	err := do(ctx, w) // after a signal too, so that its summary is not an earlier run's
	a.progress.Close()
	result, a.collecting = a.collecting.result, nil
	result["name"] = toJSON(w.name)
	if code = exitCode(err); code == exitFailed || code == exitUsage {
		if ctx.Err() != nil {
			err = fault.Stopped(ctx)
		}
		result["failures"] = toJSON(fault.Of(err))
		logFailures(ctx, w.name+": ", fault.Of(err))
	}
	result["exitCode"] = toJSON(code)
	return result, code
}

// collected takes what emit is given for one of several catalogs.
type collected struct {
	name   string
	result fields
}

// mergeResults lists the catalogs, and gives each of the command's results for all of them together.
func mergeResults(results []fields, names []string) fields {
	merged := fields{"catalogs": toJSON(results)}
	for _, name := range names {
		name = cmp.Or(chainsNames[name], name)
		var values []json.RawMessage
		for _, result := range results {
			if value, ok := result[name]; ok {
				values = append(values, value)
			}
		}
		if len(values) > 0 {
			merged[name] = mergeValues(name, values)
		}
	}
	return merged
}

func mergeValues(name string, values []json.RawMessage) json.RawMessage {
	switch name {
	case "catalog", "digest", "number", "publication":
		return values[0]
	case "changed", "rolledBack":
		return toJSON(slices.Contains(fromJSON[bool](values), true))
	case "offline":
		return toJSON(model.Worst(fromJSON[model.Offline](values)...))
	case "verdicts":
		return toJSON(report.JoinVerdicts(fromJSON[string](values)...))
	}
	var sum int64
	for _, n := range fromJSON[int64](values) {
		sum += n
	}
	return toJSON(sum)
}

// toJSON is for values that always encode.
func toJSON[T any](value T) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}

func fromJSON[T bool | int64 | ~string](values []json.RawMessage) []T {
	return model.Convert(values, func(data json.RawMessage) (value T) {
		_ = json.Unmarshal(data, &value) // emit has encoded it
		return value
	})
}

// inCatalog names the catalog in an error, for a command whose one result covers several.
func inCatalog(w *wiring, err error) error {
	if err == nil || !w.Config.IsOneOfSeveral {
		return err
	}
	if list, isList := errors.AsType[fault.List](err); isList {
		return fault.List(model.Convert(list, func(f fault.Failure) fault.Failure {
			f.Cause = w.name + ": " + f.Cause
			return f
		}))
	}
	return fmt.Errorf("%s: %w", w.name, err)
}

func namesOf(all []*wiring) []string {
	return model.Convert(all, func(w *wiring) string { return w.name })
}
