package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
)

// emit prints a command's result on stdout: the value as JSON, or what text writes. It then writes the files that --result asks for.
func emit[T any](a *app, value T, text func(w io.Writer)) error {
	a.progress.Close()
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	var lines strings.Builder
	if a.flags.output != "json" {
		text(&lines)
	}
	if a.collecting != nil {
		if a.flags.output != "json" && lines.Len() > 0 {
			_, err = io.WriteString(a.Stdout, logging.Printable(headingOf(a.collecting.name)+lines.String()+"\n"))
		}
		return errors.Join(err, json.Unmarshal(data, &a.collecting.result))
	}
	a.printed = true
	if a.flags.output == "json" {
		_, err = fmt.Fprintf(a.Stdout, "%s\n", data)
	} else {
		_, err = io.WriteString(a.Stdout, logging.Printable(lines.String()))
	}
	if err != nil {
		return err
	}
	return a.writeResults(data)
}

// headingOf is one in Markdown too.
func headingOf(catalog string) string { return "# " + catalog + "\n" }

// tryResults finds a bad --result path before the command changes anything. It leaves no file, which Tekton would take for a result.
func (a *app) tryResults() error {
	for _, result := range a.flags.results {
		name, path, _ := strings.Cut(result, "=")
		_, statErr := os.Lstat(path)
		if info, err := os.Stat(path); err == nil && info.Mode()&fs.ModeNamedPipe != 0 { // closing it would end its reader
			continue
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644)
		if err == nil {
			err = file.Close()
		}
		if err == nil && statErr != nil {
			err = os.Remove(path)
		}
		if err != nil {
			return fault.Advise(err, "check the path of --result "+name)
		}
	}
	return nil
}

// chainsNames are the fields of the results that Tekton Chains reads.
var chainsNames = map[string]string{"IMAGE_URL": "catalog", "IMAGE_DIGEST": "digest"}

// writeResults takes each result from the field of that name in the JSON output.
func (a *app) writeResults(data []byte) error {
	if len(a.flags.results) == 0 {
		return nil
	}
	var all fields
	if err := json.Unmarshal(data, &all); err != nil {
		return err
	}
	maps.Copy(all, a.otherResults)
	for _, result := range a.flags.results {
		name, path, _ := strings.Cut(result, "=")
		value, ok := all[cmp.Or(chainsNames[name], name)]
		if !ok { // every catalog has failed
			continue
		}
		if err := os.WriteFile(path, []byte(strings.Trim(string(value), `"`)), 0o644); err != nil {
			return fault.Advise(err, "check the path of --result "+name)
		}
	}
	return nil
}

// printFailures logs every failure, and lists them on stdout too for a program that reads JSON.
func (a *app) printFailures(ctx context.Context, err error) {
	failures := fault.Of(err)
	if a.flags.output == "json" && !a.printed {
		data, _ := json.MarshalIndent(struct {
			Failures fault.List `json:"failures"`
		}{failures}, "", "  ")
		fmt.Fprintf(a.Stdout, "%s\n", data)
	}
	logFailures(ctx, "", failures)
}

func logFailures(ctx context.Context, prefix string, failures fault.List) {
	for _, f := range failures {
		attrs := []slog.Attr{slog.String("image", f.Image), slog.String("bundles", strings.Join(f.Bundles, ", ")), slog.String("cause", f.Cause), slog.String("next", f.Next)}
		attrs = slices.DeleteFunc(attrs, func(attr slog.Attr) bool { return attr.Value.String() == "" })
		logging.From(ctx).LogAttrs(ctx, slog.LevelError, prefix+f.String(), attrs...)
	}
}

func count[N int | int64](n N, noun string) string { return english.Plural(int(n), noun, "") }

func writeList(out io.Writer, title string, items []string) {
	if len(items) > 0 {
		fmt.Fprintf(out, "\n%s:\n", title)
	}
	for _, item := range items {
		fmt.Fprintf(out, "  %s\n", item)
	}
}

// orEmpty keeps a list from being null in JSON.
func orEmpty[T any](list []T) []T { return append([]T{}, list...) }
