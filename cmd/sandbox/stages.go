package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	"github.com/recatalog/recatalog/internal/sandbox"
)

// stages runs each Task's command by itself on the large catalog. The Tasks' resources follow from these figures.
func (b bench) stages(ctx context.Context, t *scope) {
	fmt.Fprintf(b.progress, "stages: creating a catalog of %d packages\n", b.scalePackages)
	s := sandbox.New(t)
	b.putScaleCatalog(ctx, t, s, b.scalePackages)
	config, workspace := s.Config("versions: all"), t.TempDir()
	b.table(fmt.Sprintf("Each command: %d bundles", b.scalePackages*b.scaleVersions), "Command", "Time", "CPU", "Peak RSS")
	for _, line := range []string{"discover -w .", "copy -w .", "rewrite -w .", "sign -w .", "publish -w .", "summary -w .", "check", "verify --quick", "manifests --out git", "report"} {
		args := strings.Fields(line)
		run := exec.CommandContext(ctx, b.binary, append(args, "--config", config)...)
		run.Dir, run.Env = workspace, s.Env()
		if args[0] != "sign" {
			run.Env = append(run.Env, "COSIGN_PASSWORD=")
		}
		used, err := measure(run)
		t.check(err)
		b.row("`"+args[0]+"`", seconds(used.wall), seconds(used.cpu), used.memory())
	}
	mustPublish(t, s, b.scalePackages*b.scaleVersions)
}
