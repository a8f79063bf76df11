package inspect

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/refs/inspect/gobinary"
	"github.com/recatalog/recatalog/internal/refs/scan"
)

// maxWords bounds the strings of one program that are kept until all are read.
const maxWords = 200_000

// inProgram starts the Field of a candidate that is one of a program's strings.
const inProgram = "a string"

// word is a string of a program, with where it is used.
type word struct {
	text     string
	uses     []gobinary.Use
	isLinked bool
}

// program is the strings of a Go program that bear on images.
type program struct {
	*gobinary.Binary
	path string

	names    []name
	nameUses [][]gobinary.Use
	versions []word // and digests
	hints    []word // flags, variables and formats that have to do with images
	plain    []word // in lower case, as an image of Docker Hub's library is
	patterns []string
	variants []string // tags that start with a word, as distroless-v1.37.0 does
}

// program searches an executable. Only Go's are understood.
func (r *reader) program(path string, file io.ReaderAt, size int64) error {
	binary, err := gobinary.Read(r.ctx, file, size)
	if errors.Is(err, gobinary.ErrNotGo) {
		return nil
	} else if err != nil {
		return err
	}
	p := &program{Binary: binary, path: path}
	var unread error // ends the search in embedded files, but not that for names
	err = binary.Literals(r.ctx, func(l *gobinary.Literal) error {
		if l.Size <= len(l.Head) && isWord(l.Head) {
			return p.addWord(l)
		}
		if unread == nil {
			unread = r.embeddedFile(p, l)
		}
		return nil
	})
	if err != nil {
		return errors.Join(unread, err)
	}
	err = binary.Defaults(r.ctx, p.addDefault)
	r.file.isProgram = true
	r.file.linked, r.file.versions = p.ownVersions()
	// A variant fits hardly any other repository than its own, so it outranks the bare versions as a linked one does.
	r.file.linked, r.file.patterns = append(r.file.linked, p.variants...), p.patterns
	return errors.Join(unread, err, r.add(p.candidates()))
}

var (
	nearTag      = regexp.MustCompile(`^(latest|stable|v?\d[\w.-]{0,60})$`)
	variantTag   = regexp.MustCompile(`^[a-z][a-z0-9-]{0,40}-v?\d+(\.\d+){1,2}([-_][\w.-]{1,40})?$`)
	plainWord    = regexp.MustCompile(`^[a-z][a-z0-9-]{2,30}$`)
	overrideName = regexp.MustCompile(`^([A-Z][A-Z0-9]*(_[A-Z0-9]+)+|-*[a-z][a-z0-9]*(-[a-z0-9]+)+)$`)
	startsYAML   = regexp.MustCompile(`^\s*(#.*\n|---|\{\{|\{\s*"|\[\s*\{|(- )?[\w.-]+:\s)`)
)

func mentionsImage(text string) bool {
	return strings.Contains(text, "image") || strings.Contains(text, "Image") || strings.Contains(text, "IMAGE")
}

func (p *program) addWord(l *gobinary.Literal) error {
	text := string(l.Head)
	add := func(list *[]word) { *list = append(*list, word{text, l.Uses(), l.IsLinked}) }
	switch n, isName := parseName(text); {
	case isName:
		p.names, p.nameUses = append(p.names, n), append(p.nameUses, l.Uses())
	case ref.IsDigest(text) || nearTag.MatchString(text) || l.IsLinked && anyTag.MatchString(text) && number.MatchString(text):
		add(&p.versions)
	case variantTag.MatchString(text) && !p.isInLibrary(l.Uses()):
		p.variants = highestFirst(append(p.variants, text), maxVersions/2)
	case mentionsImage(text) && !strings.ContainsAny(text, "/:") || text == "%s:%s" || text == "%s@%s" || text == "%v:%v":
		add(&p.hints)
	case plainWord.MatchString(text):
		add(&p.plain)
	}
	if len(p.names)+len(p.versions)+len(p.hints)+len(p.plain) > maxWords {
		return errTooMany
	}
	return nil
}

// embeddedFile searches what go:embed or a long string holds.
func (r *reader) embeddedFile(p *program, l *gobinary.Literal) error {
	isGzip := bytes.HasPrefix(l.Head, []byte(gzipMagic))
	if !isGzip && (l.Size < 16 || !isText(l.Head) || !bytes.ContainsAny(l.Head, "\n{")) {
		return nil
	}
	name, err := l.FileName()
	switch {
	case err != nil || isSkipped(name):
		return err
	case isGzip && !strings.HasSuffix(name, "gz") || !isGzip && !isTextFile(name): // the bytes before it were no name
		if !isGzip && !startsYAML.Match(l.Head) || p.isInLibrary(l.Uses()) {
			return nil
		}
		name = p.path + "!"
	default:
		name = within(p.path, name)
	}
	content, size := l.Open(), int64(l.Size)
	if !isGzip {
		// In a large program, two numbers often pass for an address and a length, which then reaches far beyond the text.
		text, err := bufio.NewReader(io.LimitReader(content, maxText+1)).ReadBytes(0)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		text = bytes.TrimSuffix(text, []byte{0})
		content, size = bytes.NewReader(text), int64(len(text))
	}
	if err := r.spend(size); err != nil {
		return err
	}
	return r.read(name, content, size, 1)
}

func isText(head []byte) bool {
	return !slices.ContainsFunc(head, func(c byte) bool { return c < ' ' && c != '\n' && c != '\t' && c != '\r' })
}

var (
	tagField   = regexp.MustCompile(`(Version|Tag)$`)
	tagPattern = regexp.MustCompile(`^[\w.-]{0,40}%s[\w.-]{0,40}$`)
)

// addDefault takes a variable in the value for a gap, since the libraries that read such tags expand it.
func (p *program) addDefault(d gobinary.Default) {
	d.Value = os.Expand(d.Value, func(string) string { return "%s" })
	n, isName := parseName(d.Value)
	switch {
	case len(p.names)+len(p.versions) > maxWords:
	case isName && isWord([]byte(d.Value)) && (n.standsAlone || mentionsImage(d.Field)):
		n.Field, n.standsAlone = "the default of the field "+d.Field, true
		if variable, _, _ := strings.Cut(d.Variable, ","); overrideName.MatchString(variable) {
			n.Override = variable
		}
		p.names, p.nameUses = append(p.names, n), append(p.nameUses, nil)
	case isVersion(d.Value):
		p.versions = append(p.versions, word{text: d.Value})
	case tagField.MatchString(d.Field) && tagPattern.MatchString(d.Value) && d.Value != "%s":
		p.patterns = highestFirst(append(p.patterns, d.Value), maxPatterns)
	}
}

// isInLibrary says whether every use is in another organisation's code.
func (p *program) isInLibrary(uses []gobinary.Use) bool {
	return len(uses) > 0 && !slices.ContainsFunc(uses, func(use gobinary.Use) bool { return !p.InLibrary(use) })
}

// candidates keeps the names that their form, or what stands near them, shows to be images.
func (p *program) candidates() []model.Candidate {
	p.addPlainNames()
	hints := newPlaces(model.Convert(p.hints, func(w word) []gobinary.Use { return w.uses }))
	var found []model.Candidate
	var uses [][]gobinary.Use
	for n, name := range p.names {
		if c, ok := p.candidate(name, p.nameUses[n], hints); ok && len(found) <= 10*maxCandidates {
			found, uses = append(found, c), append(uses, p.nameUses[n])
		}
	}
	p.addNearVersions(found, uses)
	all := newPlaces(uses)
	return withoutTables(found, tableSize, func(member int, table []int) bool {
		isOther := func(n int) bool { return n != member && slices.Contains(table, n) }
		return len(uses[member]) == 0 || slices.ContainsFunc(uses[member], func(use gobinary.Use) bool { return all.nearest(use, inTable, isOther) < 0 })
	})
}

func (p *program) candidate(n name, uses []gobinary.Use, hints places) (model.Candidate, bool) {
	c, isHinted, isInOwnCode := n.Candidate, false, false
	for _, use := range uses {
		if p.InLibrary(use) {
			continue
		}
		function := p.Function(use)
		function = function[strings.LastIndexByte(function, '/')+1:]
		if function != "" && !isInOwnCode {
			c.Field, isInOwnCode = inProgram+" in "+function, true
		}
		isHinted = isHinted || mentionsImage(function) || hints.nearest(use, nearHint, nil) >= 0
		c.Override = cmp.Or(c.Override, p.override(c, use, hints))
	}
	if c.Override != "" && c.Override[0] >= 'a' {
		c.Override = "--" + c.Override
	}
	if c.Field == "" {
		c.Field = inProgram
	}
	c.File = p.path
	switch isInLibrary := p.isInLibrary(uses); {
	case c.Form == model.NamePart:
		return c, n.standsAlone && (isInOwnCode || len(uses) == 0) || isHinted && (c.Override != "" || c.Text[0] == '%')
	case isInLibrary:
		isOnRegistry := !c.Weak
		c.Weak = true
		return c, isOnRegistry
	case c.Weak && !scan.IsRegistry(c.Image.Name()): // the keys of labels look the same, and a host that does not exist is slow to ask
		return c, n.standsAlone || c.Override != ""
	}
	return c, n.standsAlone || isHinted
}

// override is the flag or variable nearest to a use. One that shares a word with the name comes first.
func (p *program) override(c model.Candidate, use gobinary.Use, hints places) string {
	isOverride := func(n int) bool { return overrideName.MatchString(p.hints[n].text) }
	at := hints.nearest(use, nearHint, func(n int) bool { return isOverride(n) && SharesWord(p.hints[n].text, c.Image) })
	if at < 0 {
		at = hints.nearest(use, nearHint, isOverride)
	}
	if at < 0 {
		return ""
	}
	return p.hints[at].text
}

// SharesWord says whether a flag or a variable has the last word of an image's repository in its name.
func SharesWord(name string, image ref.Image) bool {
	last := image.Path[strings.LastIndexAny(image.Path, "/-_")+1:]
	return last != "" && slices.Contains(strings.FieldsFunc(strings.ToLower(name), func(c rune) bool { return c == '-' || c == '_' }), last)
}
