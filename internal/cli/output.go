package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/recatalog/recatalog/internal/fault"
)

// emit prints a command's result on stdout: the value as JSON, or what text writes. It then writes the files that --result asks for.
func emit[T any](a *app, value T, text func(w io.Writer)) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	if a.printed = true; a.flags.output == "json" {
		_, err = fmt.Fprintf(a.Stdout, "%s\n", data)
	} else {
		var lines strings.Builder
		text(&lines)
		_, err = io.WriteString(a.Stdout, harmless(lines.String()))
	}
	if err != nil {
		return err
	}
	return a.writeResults(data)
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

// fail lists every failure on stderr, and on stdout too for a program that reads JSON.
func (a *app) fail(err error) {
	failures := fault.Of(err)
	if a.flags.output == "json" && !a.printed {
		data, _ := json.MarshalIndent(struct {
			Failures fault.List `json:"failures"`
		}{failures}, "", "  ")
		fmt.Fprintf(a.Stdout, "%s\n", data)
	}
	for line := range strings.Lines(harmless(failures.Error()) + "\n") {
		fmt.Fprint(a.Stderr, "error: ", line)
	}
}

// harmless keeps a catalog's text from driving the terminal.
func harmless(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
