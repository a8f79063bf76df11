package inspect

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
)

// reader finds out what each file of a layer is, and unpacks it as far as that needs.
type reader struct {
	ctx     context.Context
	scratch string
	budget  oci.Limits
	kept    int   // bytes, of the files before this one
	file    *file // takes what is found
}

var (
	// These directories hold what comes with a base image, or only describes and tests the operator.
	skippedDir = regexp.MustCompile(`(^|[/!])(site-packages|dist-packages|node_modules|python\d[\d.]*|jvm|jdk[\d.-]*|openjdk[\d.-]*|buildinfo|sbom|licenses|man|zoneinfo|locale|` +
		`docs?|examples?|samples?|tests?|testdata|molecule|ci|\.git|\.github|META-INF/maven|ansible_collections/(ansible|cloud|community|kubernetes|operator_sdk))/`)
	// These programs are tools, whose help texts and scaffolding name images that no operator runs.
	tools = []string{"ansible-operator", "dockerize", "gosu", "grpc_health_probe", "helm", "helm-operator", "kubectl", "kustomize", "oc", "operator-sdk", "yq"}

	textTypes = []string{".yaml", ".yml", ".json", ".properties", ".j2", ".tpl", ".tmpl", ".gotmpl", ".template", ".env", ".conf", ".toml", ".jsonnet", ".libsonnet"}
)

func isSkipped(name string) bool {
	return skippedDir.MatchString(name) || strings.HasSuffix(name, ".schema.json") || strings.HasSuffix(name, ".spdx.json")
}

func isTextFile(name string) bool { return slices.Contains(textTypes, path.Ext(name)) }

func isLibrary(name string) bool {
	return strings.HasSuffix(name, ".so") || strings.Contains(name, ".so.")
}

const (
	gzipMagic  = "\x1f\x8b\x08"
	classMagic = "\xca\xfe\xba\xbe"
	minProgram = 256 << 10 // Go's runtime alone is larger
)

// read searches one file. size is -1 if it is not known. Within an archive, its name is "archive!path".
func (r *reader) read(name string, content io.Reader, size int64, depth int) error {
	buffered := bufio.NewReaderSize(content, 512)
	peeked, _ := buffered.Peek(512) // an error comes again
	head, base, extension := string(peeked), path.Base(name), path.Ext(name)
	isArchive := strings.HasPrefix(head, gzipMagic) || extension == ".jar" || extension == ".war"
	switch {
	case isArchive && depth == maxNesting:
		return fmt.Errorf("it holds archives that are nested over the limit of %d", maxNesting)
	case strings.HasPrefix(head, "\x7fELF") && depth == 0 && size >= minProgram && !isLibrary(base) && !slices.Contains(tools, base):
		return r.onDisk(buffered, size, func(file io.ReaderAt) error { return r.program(name, file, size) })
	case strings.HasPrefix(head, "PK") && isArchive:
		return r.jar(name, buffered, size, depth)
	case strings.HasPrefix(head, gzipMagic) && isArchive:
		return r.gzip(name, buffered, depth)
	case strings.HasPrefix(head, classMagic) && extension == ".class":
		return withText(buffered, func(data []byte) error { return r.add(inClass(name, data)) })
	case strings.HasPrefix(head, "#!") && depth == 0 && size <= 128<<10:
		return withText(buffered, func(text []byte) error {
			r.file.starts = lastCommand(string(text))
			return r.add(inLines(r.ctx, name, string(text), true))
		})
	case isTextFile(name) || strings.HasSuffix(name, "!") && !strings.Contains(head, "\x00"):
		return withText(buffered, func(text []byte) error { return r.text(name, text) })
	}
	return nil
}

func withText(content io.Reader, use func([]byte) error) error {
	text, err := io.ReadAll(io.LimitReader(content, maxText+1))
	if len(text) > maxText {
		return fmt.Errorf("it holds a text that is over the limit of %d MiB", maxText>>20)
	} else if err != nil {
		return err
	}
	return use(text)
}

func (r *reader) text(name string, text []byte) error {
	d := document{name, string(text)}
	if !d.needsOthers() {
		return r.add(inText(r.ctx, d))
	}
	r.file.documents = append(r.file.documents, d)
	r.kept += len(d.path) + len(text)
	if r.kept > maxKept {
		return oci.ErrTooLarge
	}
	return nil
}

func (r *reader) add(candidates []model.Candidate) error {
	r.file.candidates = append(r.file.candidates, candidates...)
	if len(r.file.candidates) > 10*maxCandidates {
		r.file.candidates = r.file.candidates[:10*maxCandidates]
		return errTooMany
	}
	return nil
}

// onDisk is for the formats that cannot be read from start to end.
func (r *reader) onDisk(content io.Reader, size int64, use func(io.ReaderAt) error) error {
	if size > maxProgram {
		return fmt.Errorf("it is over the limit of %d GiB", maxProgram>>30)
	}
	file, err := os.CreateTemp(r.scratch, "inspect-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	// The file's ReadFrom would pass off a failed read as its own, and the content's WriteTo writes 512 bytes at a time.
	if _, err := io.CopyBuffer(struct{ io.Writer }{file}, struct{ io.Reader }{content}, make([]byte, 256<<10)); err != nil {
		return err
	}
	return use(file)
}

// gzip reads a packaged chart, or a single compressed file.
func (r *reader) gzip(name string, content io.Reader, depth int) error {
	inner := strings.TrimSuffix(name, ".gz")
	extension := path.Ext(inner)
	if !strings.HasSuffix(name, "!") && extension != ".tgz" && extension != ".tar" && !isTextFile(inner) {
		return nil
	}
	plain, err := gzip.NewReader(content)
	if err != nil {
		return nil //nolint:nilerr // it only starts like one
	}
	plain.Multistream(false)
	buffered := bufio.NewReaderSize(plain, 512)
	if head, _ := buffered.Peek(262); !bytes.HasSuffix(head, []byte("ustar")) {
		counted := &io.LimitedReader{R: buffered, N: maxText + 1}
		err := r.read(inner, counted, -1, depth+1)
		return cmp.Or(r.spend(maxText+1-counted.N), err)
	}
	return oci.Walk(r.ctx, buffered, &r.budget, func(header *tar.Header, content io.Reader) error {
		if header.Typeflag != tar.TypeReg || isSkipped(header.Name) {
			return nil
		}
		return r.read(within(name, header.Name), content, header.Size, depth+1)
	})
}

func within(archive, name string) string { return strings.TrimSuffix(archive, "!") + "!/" + name }

// spend takes one file from the layer's budget.
func (r *reader) spend(size int64) error {
	r.budget.Bytes -= size
	r.budget.Entries--
	switch {
	case r.budget.Bytes < 0:
		return oci.ErrTooLarge
	case r.budget.Entries < 0:
		return oci.ErrTooMany
	}
	return r.ctx.Err()
}
