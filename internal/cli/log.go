package cli

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/progress"
)

// choice is a flag that takes one of a few words, in any case.
type choice struct {
	value   string
	allowed []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "string" }

func (c *choice) Set(text string) error {
	text = strings.ToLower(text)
	if !slices.Contains(c.allowed, text) {
		return fmt.Errorf("must be one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = text
	return nil
}

type logFlags struct{ level, format choice }

func (f *logFlags) add(set *pflag.FlagSet) {
	f.level = choice{"info", []string{"error", "warn", "info", "debug"}}
	f.format = choice{string(logging.Text), []string{string(logging.Text), string(logging.JSON)}}
	set.Var(&f.level, "log-level", "the `level` of the log on stderr: error, warn, info, or debug for every request and decision")
	set.Var(&f.format, "log-format", "the `format` of the log on stderr: text or json")
}

func (f *logFlags) addCompletions(root *cobra.Command) {
	_ = root.RegisterFlagCompletionFunc("log-level", cobra.FixedCompletions(f.level.allowed, cobra.ShellCompDirectiveNoFileComp))
	_ = root.RegisterFlagCompletionFunc("log-format", cobra.FixedCompletions(f.format.allowed, cobra.ShellCompDirectiveNoFileComp))
}

// startLog reads the log's flags ahead of the rest, so that an error in the rest is logged as they ask.
func (a *app) startLog(args []string) *slog.Logger {
	var f logFlags
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	set.ParseErrorsAllowlist.UnknownFlags = true
	f.add(set)
	_ = set.ParseAll(args, func(flag *pflag.Flag, value string) error { // the real parse reports every error
		_ = flag.Value.Set(value)
		return nil
	})
	var level slog.Level
	_ = level.UnmarshalText([]byte(f.level.value)) // every choice is a level
	format := logging.Format(f.format.value)

	file, isFile := a.Stderr.(*os.File)
	a.progress = progress.New(a.Stderr, isFile && term.IsTerminal(int(file.Fd())) && format == logging.Text && level == slog.LevelInfo)
	a.progress.Log = logging.New(a.progress, level, format)
	if a.SetDefaultLogger != nil {
		a.SetDefaultLogger(a.progress.Log)
	}
	return a.progress.Log
}
