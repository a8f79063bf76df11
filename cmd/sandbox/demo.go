package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recatalog/recatalog/internal/sandbox"
)

// shownBundle is the fixture that references images in the most places.
const shownBundle = "ledger-operator.v1.2.0"

type demo struct {
	binary, dir string
	stay        bool
	out         io.Writer
}

func demoCommand() *cobra.Command {
	var d demo
	command := &cobra.Command{
		Use: "demo", Short: "Rebuild the fixtures' catalog and show what changed", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			d.binary, err = findBinary(d.binary)
			if err != nil {
				return err
			}
			d.out = command.OutOrStdout()
			return runInScope(func(t *scope) { d.run(command.Context(), t) })
		},
	}
	command.Flags().StringVar(&d.binary, "binary", "bin/recatalog", "the recatalog to run")
	command.Flags().StringVar(&d.dir, "dir", ".demo", "the run's workspace, which also gets the directories upstream and rebuilt")
	command.Flags().BoolVar(&d.stay, "stay", false, "keep the servers up afterwards, to try other commands")
	return command
}

func (d demo) run(ctx context.Context, t *scope) {
	s := sandbox.New(t)
	bundles := s.Upstream.PutFixtures()
	config := s.Config("versions: all")
	fmt.Fprintf(d.out, "Upstream is %s, with %d bundles, behind the proxy %s.\nThe mirror is %s.\n", sandbox.CatalogImage, len(bundles), s.Proxy.Host, s.Mirror.Repository)

	fmt.Fprint(d.out, "\n== recatalog run\n\n")
	workspace, err := filepath.Abs(d.dir)
	t.check(err)
	d.rebuild(ctx, t, s, config, workspace)
	mustPublish(t, s, len(bundles))
	d.saveBundles(t, s, bundles)

	fmt.Fprint(d.out, "\n== The same again, on a new workspace\n\n")
	d.rebuild(ctx, t, s, config, t.TempDir())

	fmt.Fprintf(d.out, "\n== What changed in %s\n", shownBundle)
	before := bundles[slices.IndexFunc(bundles, func(b sandbox.Bundle) bool { return b.Name == shownBundle })].Files
	after := s.Mirror.Bundle(shownBundle)
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if before[name] != after[name] {
			fmt.Fprintf(d.out, "\n%s\n%s", name, changedLines(before[name], after[name]))
		}
	}

	fmt.Fprintf(d.out, `
== Outputs

  %[1]s/publish/report.html           what was copied, rewritten and not mirrored
  %[1]s/publish/catalogsource.yaml    for the cluster, with subscriptions/
  %[1]s/publish/images.txt            every image in the mirror
  diff -r %[1]s/upstream %[1]s/rebuilt  every change to every bundle
`, d.dir)
	if d.stay {
		env := slices.DeleteFunc(s.Env(), func(v string) bool { return strings.HasPrefix(v, "PATH=") || strings.HasPrefix(v, "HOME=") })
		fmt.Fprintf(d.out, "\nThe servers are up until you press Ctrl-C. In another terminal:\n\n  cd %s\n  export %s\n  %s verify\n", s.Dir, strings.Join(env, " "), d.binary)
		<-ctx.Done()
	}
}

func (d demo) rebuild(ctx context.Context, t *scope, s *sandbox.Sandbox, config, workspace string) {
	s.Upstream.ResetStats()
	s.Mirror.ResetStats()
	run := exec.CommandContext(ctx, d.binary, "run", "--config", config, "--workspace", workspace)
	run.Dir, run.Env = s.Dir, s.Env()
	run.Stdout, run.Stderr = d.out, os.Stderr
	if err := run.Run(); err != nil {
		t.Fatalf("recatalog run: %v", err)
	}
	fmt.Fprintf(d.out, "\nRequests through the proxy: %d. Writes to the mirror: %d.\n", s.Upstream.Stats().Requests, s.Mirror.Stats().Writes)
}

// saveBundles saves each bundle before and after, since the registries end with the sandbox.
func (d demo) saveBundles(t *scope, s *sandbox.Sandbox, bundles []sandbox.Bundle) {
	for _, name := range []string{"upstream", "rebuilt"} {
		t.check(os.RemoveAll(filepath.Join(d.dir, name)))
	}
	for _, b := range bundles {
		b.Files.Write(t, filepath.Join(d.dir, "upstream", b.Name))
	}
	for _, b := range s.Mirror.Catalog(sandbox.Published).Bundles {
		s.Mirror.Files(b.Image).Write(t, filepath.Join(d.dir, "rebuilt", b.Name))
	}
}

var longDigest = regexp.MustCompile(`(sha256:[0-9a-f]{8})[0-9a-f]{56}`)

// changedLines is a diff of a text in which lines were only changed or added, with digests cut short.
func changedLines(before, after string) string {
	var out strings.Builder
	show := func(sign, line string) {
		fmt.Fprintf(&out, "  %s %s\n", sign, longDigest.ReplaceAllString(strings.TrimSpace(line), "$1…"))
	}
	old, current := strings.Split(before, "\n"), strings.Split(after, "\n")
	for len(old)+len(current) > 0 {
		switch {
		case len(old) > 0 && len(current) > 0 && old[0] == current[0]:
			old, current = old[1:], current[1:]
		case len(old) > 0 && !slices.Contains(current, old[0]):
			show("-", old[0])
			old = old[1:]
		default:
			show("+", current[0])
			current = current[1:]
		}
	}
	return out.String()
}
