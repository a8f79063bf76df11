// Package cli is the command line: commands, flags, output and exit codes.
package cli

import (
	"context"
	"crypto/x509"
	"errors"
	"io"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/progress"
	"github.com/recatalog/recatalog/internal/transport"
)

// Env is what the process gives a command.
type Env struct {
	Getenv         func(string) string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Version        string // empty: from the build's own record

	// SetDefaultLogger, if set, is given the command's logger, for libraries that use the process's.
	SetDefaultLogger func(*slog.Logger)

	// ShareNetwork, if set, makes the command's proxy variables and CAs the process's, for libraries that use those.
	ShareNetwork func(variables map[string]string, roots *x509.CertPool) error

	Dial   transport.Dialer  // nil: the system's
	Policy *transport.Policy // nil: the default

	PruneLease time.Duration // 0: the default
}

// The exit codes.
const (
	exitOK     = 0
	exitFailed = 1
	exitUsage  = 2
	exitHeld   = 3
)

// errHeld ends a run that published with some packages held back, or that a rollback kept from publishing.
var errHeld = errors.New("some packages are held back")

// app is one invocation.
type app struct {
	Env
	flags     flags
	progress  *progress.Display
	cleanups  []func()
	transport atomic.Pointer[transport.Client] // once it is wired

	parseOnly bool
	started   bool // the command line was understood
	printed   bool // stdout has its JSON document

	resultNames  []string   // what --result may ask of it
	otherResults fields     // those that its JSON does not have
	collecting   *collected // set while it works on one of several catalogs
	isMeasured   bool       // some catalog's run has updated the metrics
}

// The help lists commands in the order of their use.
func init() { cobra.EnableCommandSorting = false }

// Run runs one command and returns its exit code.
func Run(ctx context.Context, args []string, env Env) int {
	a, started := &app{Env: env}, time.Now()
	ctx = logging.NewContext(ctx, a.startLog(args))
	root := a.root()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	a.progress.Close()
	for _, cleanup := range a.cleanups {
		cleanup()
	}
	_, isReported := errors.AsType[reported](err)
	switch {
	case err == nil || isReported || errors.Is(err, errHeld):
		return exitCode(err)
	case !a.started:
		err = fault.Usagef("%w; see %s --help", err, command.CommandPath())
	case ctx.Err() != nil:
		err = fault.Stopped(ctx)
	}
	a.printFailures(ctx, err)
	if a.started && !a.isMeasured {
		a.measureEarlyFailure(ctx, started)
	}
	return exitCode(err)
}

func exitCode(err error) int {
	code, isReported := errors.AsType[reported](err)
	switch {
	case err == nil:
		return exitOK
	case isReported:
		return int(code)
	case errors.Is(err, errHeld):
		return exitHeld
	case fault.IsUsage(err):
		return exitUsage
	}
	return exitFailed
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

// Commands returns the tree of commands, for generating their reference.
func Commands() *cobra.Command { return new(app).root() }

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "recatalog",
		Short: "Rebuild an OLM operator catalog for clusters with no internet",
		Long: "recatalog copies a catalog's bundles, images and files into your registry, rewrites their references, signs them and publishes a new catalog.\n\n" +
			"Exit codes: 0 success, 1 a failed run, 2 bad usage or config, 3 published with some packages held back, or not published because of a rollback. " +
			"With several catalogs it is the worst of theirs, in the order 2, 1, 3, 0.",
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
	stages := []*cobra.Command{a.discoverCommand(), a.copyCommand(), a.rewriteCommand(), a.signCommand(), a.publishCommand()}
	for _, later := range stages[1:] {
		a.flags.addPlannedConfig(later)
	}
	for _, earlier := range stages[:len(stages)-1] {
		a.flags.addKeepGoing(earlier)
	}
	for _, stage := range stages {
		a.flags.addMetricsFile(stage)
	}
	group("One stage of a run", stages...)
	tagged := func(command *cobra.Command) *cobra.Command {
		a.flags.addTag(command)
		return command
	}
	group("Across an air gap", a.exportCommand(), a.importCommand(), tagged(a.receiptCommand()))
	group("After a run", tagged(a.verifyCommand()), tagged(a.manifestsCommand()), tagged(a.nodeConfigCommand()), tagged(a.doctorCommand()), tagged(a.reportCommand()), a.summaryCommand())
	group("Change control", tagged(a.historyCommand()), tagged(a.diffCommand()), tagged(a.imagesCommand()), a.promoteCommand(), a.rollbackCommand(), a.pruneCommand())
	group("In the cluster", tagged(a.serveCommand()), tagged(a.preloadCommand()), a.triggerCommand())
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
		a.started, a.resultNames = true, results
		if a.parseOnly {
			return nil
		}
		logging.From(command.Context()).Debug("starting", "command", command.Name(), "version", a.version())
		if err := a.tryResults(); err != nil {
			return err
		}
		return a.withTimeout(command.Context(), func(ctx context.Context) error { return action(ctx, args) })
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
