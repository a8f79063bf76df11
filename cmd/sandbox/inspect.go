package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/dustin/go-humanize"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/recatalog/recatalog/internal/sandbox"
)

const benchOperand = "quay.io/heavy/operand:v2.7.1"

// inspect measures what looking inside an operator's image adds to a run, on recatalog itself: it has the libraries that operators have.
func (b bench) inspect(ctx context.Context) error {
	b.table("Inspection", "Program", "CPU", "For each 100 MB", "Peak RSS")
	var built int64
	for _, size := range []int64{0, int64(b.programMB * humanize.MByte)} {
		err := runInScope(func(t *scope) {
			fmt.Fprintln(b.progress, "inspect: building the program")
			program := buildProgram(ctx, t, size-built)
			built = int64(len(program))
			with, without := b.mirrorProgram(ctx, t, program, true), b.mirrorProgram(ctx, t, program, false)
			cpu := (with.cpu - without.cpu).Seconds()
			b.row(formatSize(int64(len(program))), fmt.Sprintf("%.1f s", cpu), fmt.Sprintf("%.1f s", cpu*100*humanize.MByte/float64(len(program))), with.memory())
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// buildProgram adds an operand's name to recatalog, and embeds that many bytes of data.
func buildProgram(ctx context.Context, t *scope, padding int64) string {
	data, err := io.ReadAll(io.LimitReader(rand.NewChaCha8([32]byte{}), padding))
	t.check(err)
	dir := sandbox.Files{"operand.bin": string(data), "operand.go": `package main
import _ "embed"
//go:embed operand.bin
var operandData string
var operand = "` + benchOperand + `"
func init() { println(operand, operandData) }`}.Write(t, t.TempDir())
	overlay := map[string]string{}
	for _, name := range []string{"operand.go", "operand.bin"} {
		overlay[filepath.Join("cmd/recatalog", name)] = filepath.Join(dir, name)
	}
	text, err := json.Marshal(struct{ Replace map[string]string }{overlay})
	t.check(err)
	sandbox.Files{"overlay.json": string(text)}.Write(t, dir)
	_, err = measure(exec.CommandContext(ctx, "go", "build", "-overlay", filepath.Join(dir, "overlay.json"), "-ldflags=-s -w", "-o", filepath.Join(dir, "manager"), "./cmd/recatalog"))
	t.check(err)
	program, err := os.ReadFile(filepath.Join(dir, "manager"))
	t.check(err)
	return string(program)
}

func (b bench) mirrorProgram(ctx context.Context, t *scope, program string, inspects bool) usage {
	s := sandbox.New(t)
	operator := sandbox.Operator{Package: "heavy", Version: "1.0.0", Image: "quay.io/heavy/operator:v1"}
	s.Upstream.PutImage(benchOperand, sandbox.Image{})
	s.Upstream.PutImage(operator.Image, sandbox.Image{
		Platforms: []string{"linux/amd64"}, Config: v1.Config{Entrypoint: []string{"/manager"}},
		Layers: []sandbox.Layer{{Files: sandbox.Files{"manager": program}}},
	})
	s.Upstream.PutCatalog(sandbox.CatalogImage, sandbox.Catalog{Bundles: []sandbox.Bundle{s.Upstream.PutOperator(operator)}})
	used := b.rebuild(ctx, t, s, fmt.Sprintf("images: {inspect: %t}", inspects))
	mustPublish(t, s, 1)
	if inspects {
		mustBeMirrored(t, s, s.Mirror.Repository+"/"+benchOperand)
	}
	return used
}
