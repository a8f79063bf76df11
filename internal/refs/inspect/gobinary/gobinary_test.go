package gobinary

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"
	"syscall"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/sandbox"
)

// The three names have one length, so the linker puts them side by side.
var source = sandbox.Files{
	"go.mod":      "module acme.io/operator\n\ngo 1.24\n\nrequire other.io/lib v0.0.0\n\nreplace other.io/lib => ./lib\n",
	"lib/go.mod":  "module other.io/lib\n\ngo 1.24\n",
	"lib/lib.go":  "package lib\n\n//go:noinline\nfunc Name() string { return \"quay.io/other/in-a-library:3.0\" }\n",
	"data/a.yaml": "kind: Job\n" + strings.Repeat("# padding\n", 100) + "image: quay.io/acme/job:1\n",
	"main.go": `package main

import (
	"embed"

	"other.io/lib"
)

//go:embed data
var files embed.FS

var version = "dev"

var table = []string{"quay.io/acme/in-a-table:2.0", "x"}

type settings struct {
	Agent string ` + "`env:\"AGENT_IMAGE\" default:\"quay.io/acme/tagged:4.0\"`" + `
}

var kept any = &settings{}

//go:noinline
func names() {
	println("quay.io/acme/first-name-here:1.0")
	println("quay.io/acme/other-name-here:1.0")
	println("quay.io/acme/third-name-here:1.0")
}

func main() {
	names()
	data, _ := files.ReadFile("data/a.yaml")
	println(len(data), version, table[len(data)%2], lib.Name(), kept)
}
`,
}

// seen is what a test keeps of a literal.
type seen struct {
	Function, File      string
	IsLinked, InLibrary bool
}

// readAll does all that a caller can do with a program.
func readAll(ctx context.Context, file io.ReaderAt, size int) (literals map[string]seen, defaults []Default, err error) {
	b, err := Read(ctx, file, int64(size))
	if err != nil {
		return nil, nil, err
	}
	literals = map[string]seen{}
	err = b.Literals(ctx, func(l *Literal) error {
		text, err := io.ReadAll(io.LimitReader(l.Open(), 2000))
		if err != nil || !bytes.HasPrefix(text, l.Head) && len(b.memory.relocations) == 0 || len(l.Head) > l.Size {
			return errors.Join(err, errors.New("a literal's head is not its start"))
		}
		s := seen{IsLinked: l.IsLinked}
		if l.Size > HeadSize {
			s.File, err = l.FileName()
		}
		for _, use := range l.Uses() {
			s.Function, s.InLibrary = b.Function(use), b.InLibrary(use)
		}
		literals[string(text)] = s
		return err
	})
	return literals, defaults, errors.Join(err, b.Defaults(ctx, func(d Default) { defaults = append(defaults, d) }))
}

func TestLiteralsAreWholeInEveryKindOfBuild(t *testing.T) {
	const link = "-ldflags=-X main.version=v7.8.9"
	for name, p := range map[string]sandbox.Program{
		"amd64":          {Flags: []string{link}},
		"amd64 stripped": {Flags: []string{link + " -s -w"}},
		"amd64 PIE":      {Flags: []string{link + " -s -w", "-buildmode=pie"}},
		"arm64 stripped": {Arch: "arm64", Flags: []string{link + " -s -w"}},
	} {
		t.Run(name, func(t *testing.T) {
			p.Files = source
			program := p.Build(t)
			literals, defaults, err := readAll(t.Context(), strings.NewReader(program), len(program))
			expect.NoError(t, err)
			for text, want := range map[string]seen{
				"quay.io/acme/first-name-here:1.0\n": {Function: "main.names"},
				"quay.io/acme/other-name-here:1.0\n": {Function: "main.names"},
				"quay.io/acme/third-name-here:1.0\n": {Function: "main.names"},
				"quay.io/acme/in-a-table:2.0":        {},
				"quay.io/other/in-a-library:3.0":     {Function: "other.io/lib.Name", InLibrary: true},
				"v7.8.9":                             {Function: "main.main", IsLinked: true},
				source["data/a.yaml"]:                {File: "data/a.yaml"},
			} {
				got, isFound := literals[text]
				if !isFound {
					t.Errorf("%q is not among the %d literals", text, len(literals))
				}
				expect.EqualFor(t, text, got, want)
			}
			expect.Equal(t, defaults, []Default{{"Agent", "AGENT_IMAGE", "quay.io/acme/tagged:4.0"}})
		})
	}
}

func smallProgram(t sandbox.T) []byte {
	return []byte(sandbox.Program{Files: source, Flags: []string{"-ldflags=-s -w"}}.Build(t))
}

func TestWhatIsNotAGoProgramSaysSo(t *testing.T) {
	program := smallProgram(t)
	changed := func(at int, value byte) []byte {
		other := bytes.Clone(program)
		other[at] = value
		return other
	}
	for name, data := range map[string][]byte{
		"empty":                 nil,
		"a script":              []byte(strings.Repeat("#!/bin/sh\n", 100)),
		"cut short":             program[:len(program)/2],
		"32 bits":               changed(4, 1),
		"another processor":     changed(18, 21),
		"no table of functions": bytes.ReplaceAll(program, []byte("\xf1\xff\xff\xff\x00\x00"), make([]byte, 6)),
	} {
		if _, err := Read(t.Context(), bytes.NewReader(data), int64(len(data))); !errors.Is(err, ErrNotGo) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// failingDisk fails every read after the first few.
type failingDisk struct {
	io.ReaderAt
	left int
}

func (d *failingDisk) ReadAt(p []byte, offset int64) (int, error) {
	d.left--
	if d.left < 0 {
		return 0, &fs.PathError{Op: "read", Path: "program", Err: syscall.EIO}
	}
	return d.ReaderAt.ReadAt(p, offset)
}

func TestAFailingDiskIsNotBlamedOnTheProgram(t *testing.T) {
	program := smallProgram(t)
	for reads := range 40 {
		_, _, err := readAll(t.Context(), &failingDisk{bytes.NewReader(program), reads}, len(program))
		expect.ErrorIs(t, err, syscall.EIO)
	}
}

func TestReadingStopsWhenItIsCancelled(t *testing.T) {
	program := smallProgram(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Read(ctx, bytes.NewReader(program), int64(len(program)))
	expect.ErrorIs(t, err, context.Canceled)
}

// Random bytes would never get past the header, so this patches a real program where the reader takes addresses and sizes from it.
func FuzzDamagedProgram(f *testing.F) {
	program := smallProgram(f)
	b, err := Read(f.Context(), bytes.NewReader(program), int64(len(program)))
	expect.NoError(f, err)
	offsetOf := func(address uint32) int {
		s := b.memory.segmentOf(uint64(address))
		return int(s.offset) + int(address-s.start)
	}
	table := offsetOf(b.functions.start)
	module := bytes.LastIndex(program, le.AppendUint64(le.AppendUint64(nil, uint64(b.functions.start)), b.functions.names))
	places := []int{0, table, module, table + int(le.Uint64(program[table+64:])), offsetOf(b.headers[len(b.headers)/2].at), bytes.Index(program, []byte("AGENT_IMAGE")) - 32}
	for place := range places {
		for at := 0; at < 48; at += 8 {
			f.Add(uint8(place), uint16(at), []byte{0xff, 0xff, 0xff, 0x7f})
		}
	}
	f.Fuzz(func(t *testing.T, place uint8, at uint16, patch []byte) {
		damaged := bytes.Clone(program)
		copy(damaged[min(places[int(place)%len(places)]+int(at%1024), len(damaged)):], patch)
		_, _, err := readAll(t.Context(), bytes.NewReader(damaged), len(damaged))
		if err != nil && !errors.Is(err, ErrNotGo) && !errors.Is(err, ErrTooLarge) {
			t.Fatal(err)
		}
	})
}
