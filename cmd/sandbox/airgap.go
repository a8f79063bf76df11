package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/recatalog/recatalog/internal/sandbox"
)

// airGap takes the speed case's images to a directory over the slow link, and from there to the mirror.
func (b bench) airGap(ctx context.Context, t *scope) {
	fmt.Fprintln(b.progress, "airgap: creating the upstream images")
	s := sandbox.New(t)
	images := b.putSpeedCatalog(s)
	s.Upstream.SetLink(speedLink)
	b.table(fmt.Sprintf("Across an air gap: %d images, over the speed case's link", len(images)), "Tool", "To a directory", "From there", "On disk", "Peak RSS")

	disk := t.TempDir()
	exported, imported := b.exportAndImport(ctx, t, s, disk)
	mustPublish(t, s, b.packages*b.versions)
	unique, size := s.Upstream.Stats().UniqueBlobBytes, dirSize(t, disk)
	b.row("recatalog, rewriting and signing too", seconds(exported.wall), seconds(imported.wall), formatSize(size), exported.memory()+", "+imported.memory())
	comparison := ""
	if slices.Contains(b.peers, "skopeo") {
		s.Mirror.Empty()
		t.check(os.RemoveAll(disk))
		t.check(os.Mkdir(disk, 0o755))
		onDisk := func(image string) string {
			return "dir:" + filepath.Join(disk, strconv.Itoa(slices.Index(images, image)))
		}
		out := copyEach(ctx, t, s, "skopeo", images, func(image string) (from, to string) { return "docker://" + image, onDisk(image) })
		in := copyToMirror(ctx, t, s, "skopeo", images, onDisk)
		b.row(fmt.Sprintf("skopeo, %d at once", peersAtOnce), seconds(out), seconds(in), formatSize(dirSize(t, disk)), "not measured")
		comparison = fmt.Sprintf(" Both ways together, recatalog has %.2f times skopeo's speed.", (out+in).Seconds()/(exported.wall+imported.wall).Seconds())
	}
	limit := time.Duration(float64(unique) / speedLink.TotalRate * float64(time.Second))
	fmt.Fprintf(b.out, "\nThe distinct blobs total %s, which the link could transfer in %s. The export takes %.2f times that long, and %.3f times those bytes.%s\n",
		formatSize(unique), seconds(limit), exported.wall.Seconds()/limit.Seconds(), float64(size)/float64(unique), comparison)
}

func (b bench) exportAndImport(ctx context.Context, t *scope, s *sandbox.Sandbox, disk string) (exported, imported usage) {
	return b.measureCommand(ctx, t, s, "", "export", "--out", disk), b.measureCommand(ctx, t, s, "", "import", disk, "--signed-by", s.Key().Public)
}

// measureCommand runs a signing command on a new workspace.
func (b bench) measureCommand(ctx context.Context, t *scope, s *sandbox.Sandbox, config string, args ...string) usage {
	run := exec.CommandContext(ctx, b.binary, append(args, "--config", s.Config("versions: all\n"+config), "--workspace", t.TempDir())...)
	run.Dir, run.Env = s.Dir, s.Env()
	used, err := measure(run)
	t.check(err)
	return used
}

func dirSize(t *scope, dir string) (size int64) {
	t.check(filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			size += info.Size()
		}
		return err
	}))
	return size
}
