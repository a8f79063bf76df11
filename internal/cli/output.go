package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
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
	a.printed = true
	if a.flags.output == "json" {
		_, err = fmt.Fprintf(a.Stdout, "%s\n", data)
	} else {
		var lines strings.Builder
		text(&lines)
		_, err = io.WriteString(a.Stdout, logging.Printable(lines.String()))
	}
	if err != nil {
		return err
	}
	return a.writeResults(data)
}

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

// writeResults takes each result from the field of that name in the JSON output.
func (a *app) writeResults(data []byte) error {
	if len(a.flags.results) == 0 {
		return nil
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	fields["IMAGE_URL"], fields["IMAGE_DIGEST"] = fields["catalog"], fields["digest"] // as Tekton Chains names them
	for _, result := range a.flags.results {
		name, path, _ := strings.Cut(result, "=")
		if err := os.WriteFile(path, []byte(strings.Trim(string(fields[name]), `"`)), 0o644); err != nil {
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
	for _, f := range failures {
		attrs := []slog.Attr{slog.String("image", f.Image), slog.String("bundles", strings.Join(f.Bundles, ", ")), slog.String("cause", f.Cause), slog.String("next", f.Next)}
		attrs = slices.DeleteFunc(attrs, func(attr slog.Attr) bool { return attr.Value.String() == "" })
		logging.From(ctx).LogAttrs(ctx, slog.LevelError, f.String(), attrs...)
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
