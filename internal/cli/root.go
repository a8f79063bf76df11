// Package cli is the command line: commands, flags, output and exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/transport"
)

// Env is what the process gives a command.
type Env struct {
	Getenv         func(string) string
	Stdout, Stderr io.Writer
	Version        string // empty: from the build's own record

	Dial   transport.Dialer  // nil: the system's
	Policy *transport.Policy // nil: the default
}

// The exit codes.
const (
	exitOK     = 0
	exitFailed = 1
	exitUsage  = 2
	exitHeld   = 3
)

// errHeld ends a run that published with some packages held back.
var errHeld = errors.New("some packages are held back")

// app is one invocation.
type app struct {
	Env
	flags          flags
	parseOnly      bool
	packagesNarrow bool // --package narrows the output, and leaves the config as it is
	started        bool // the command line was understood
	printed        bool // stdout has its JSON document
}

// The help lists commands in the order of their use.
func init() { cobra.EnableCommandSorting = false }

// Run runs one command and returns its exit code.
func Run(ctx context.Context, args []string, env Env) int {
	a := &app{Env: env}
	root := a.root()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	_, usage := errors.AsType[*fault.Usage](err)
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errHeld):
		return exitHeld
	case !a.started:
		a.fail(fault.Usagef("%w; see %s --help", err, command.CommandPath()))
		return exitUsage
	case ctx.Err() != nil:
		a.fail(stopped(ctx))
		return exitFailed
	}
	if a.fail(err); usage {
		return exitUsage
	}
	return exitFailed
}

func stopped(ctx context.Context) error {
	return fault.Advise(fmt.Errorf("stopped: %w", context.Cause(ctx)), "run again to go on; what has arrived in the mirror is kept")
}

// Parse checks a command line, and runs nothing.
func Parse(args []string) error {
	a := &app{Env: Env{Stdout: io.Discard, Stderr: io.Discard}, parseOnly: true}
	root := a.root()
	root.SetArgs(args)
	if err := root.Execute(); err != nil || a.started {
		return err
	}
	return errors.New("no command would run")
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "recatalog",
		Short: "Rebuild an OLM operator catalog for clusters with no internet",
		Long: "recatalog copies a catalog's bundles, images and files into your registry, repoints them, signs them and publishes a new catalog.\n\n" +
			"Exit codes: 0 success, 1 a failed run, 2 bad usage or config, 3 published with some packages held back.",
		Version:       a.version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	a.flags.addGlobal(root)
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Before a run", a.initCommand(), a.listCommand(), a.planCommand(), a.checkCommand(), a.schemaCommand())
	group("A run", a.runCommand())
	group("Its stages, in order", a.stageCommands()...)
	group("After a run", a.verifyCommand(), a.manifestsCommand(), a.reportCommand(), a.summaryCommand())
	group("In the cluster", a.serveCommand(), a.preloadCommand(), a.triggerCommand())
	return root
}

// command makes a command that takes no arguments. results names what --result may ask of it.
func (a *app) command(use, short string, results []string, action func(ctx context.Context, args []string) error) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions}
	a.flags.addResults(command, results)
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := a.flags.check(command, results); err != nil {
			return err
		}
		if a.started = true; a.parseOnly {
			return nil
		}
		return action(command.Context(), args)
	}
	return command
}

func (a *app) version() string {
	if a.Version != "" {
		return a.Version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
