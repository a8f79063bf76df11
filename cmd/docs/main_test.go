package main

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/cli"
)

func TestCommittedPageIsCurrent(t *testing.T) {
	committed, err := os.ReadFile("../../docs/reference/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	if string(committed) != render(cli.Commands()) {
		t.Error("docs/reference/commands.md is stale; run `make docs`")
	}
}

func sampleTree(t *testing.T) *cobra.Command {
	t.Helper()
	run := func(*cobra.Command, []string) {}
	root := &cobra.Command{Use: "tool", Long: "A tool."}
	root.PersistentFlags().StringP("config", "c", "tool.yaml", "the config `file`")
	root.AddGroup(&cobra.Group{ID: "main", Title: "Main:"}, &cobra.Group{ID: "empty", Title: "Empty:"})

	get := &cobra.Command{Use: "get NAME", Short: "Get <one>", Example: "  tool get a\n  tool get b", GroupID: "main", Run: run}
	get.Flags().Bool("quick", false, "yes|no")
	get.Flags().StringSlice("only", []string{"a", "b"}, "the `kinds`")
	get.Flags().String("out", "", "the `file`")
	get.Flags().Bool("hidden-flag", false, "")
	if err := get.MarkFlagRequired("out"); err != nil {
		t.Fatal(err)
	}
	if err := get.Flags().MarkHidden("hidden-flag"); err != nil {
		t.Fatal(err)
	}
	get.AddCommand(&cobra.Command{Use: "all", Short: "Get all", Run: run})
	root.AddCommand(get, &cobra.Command{Use: "extra", Short: "Short", Long: "The long text.", Run: run},
		&cobra.Command{Use: "hidden-command", Hidden: true, Run: run})
	return root
}

func TestPageShowsWhatTheHelpShows(t *testing.T) {
	page := render(sampleTree(t))
	for want, times := range map[string]int{
		"| `-c, --config FILE` | `tool.yaml` | the config file |":                   1,
		"## Main\n\n### get\n\nGet \\<one>.\n\n```text\ntool get NAME [flags]\n```": 1,
		"```sh\ntool get a\ntool get b\n```":                                        1,
		"| `--quick` |  | yes\\|no |":                                               1,
		"| `--only KINDS` | `a,b` | the kinds |":                                    1,
		"| `--out FILE` | required | the file |":                                    1,
		"### get all\n":                                                             1,
		"## Other commands\n\n### extra\n\nThe long text.":                          1,
		"hidden": 0,
		"Empty":  0,
	} {
		if got := strings.Count(page, want); got != times {
			t.Errorf("%q appears %d times, want %d, in:\n%s", want, got, times, page)
		}
	}
}
