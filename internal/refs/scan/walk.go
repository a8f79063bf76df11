package scan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/refs/splice"
)

const (
	maxNesting   = 4     // documents within values; deeper ones are searched as plain text
	maxMatches   = 20000 // in one file, findings included
	maxShown     = 512   // bytes of a field's path or value in a result
	maxFruitless = 16    // searches of one anchored scalar that find nothing
)

// Find lists the matches in a file, in document order. Aliases of
// mappings and lists are not expanded: what they hold is found at the anchor.
func Find(ctx context.Context, file *splice.File) (Result, error) {
	s := &scanner{ctx: ctx, roles: map[*yaml.Node]role{}, handled: map[*yaml.Node]bool{}, fruitless: map[*yaml.Node]int{}}
	for _, doc := range file.Docs {
		if s.stopped() {
			break
		}
		if IsCSV(doc) {
			s.assignRoles(doc)
		}
		s.walk(doc, scope{file: file})
	}
	if s.stopped() {
		return Result{}, s.err
	}
	return s.Result, nil
}

type scanner struct {
	Result
	ctx       context.Context
	err       error // why the search stopped
	fruitless map[*yaml.Node]int
	path      []step
	roles     map[*yaml.Node]role
	handled   map[*yaml.Node]bool // scalars that need no further search
}

// step is a key, or else an item of a list.
type step struct {
	key   string
	item  *yaml.Node
	index int
}

// scope is what the path to a node says about it.
type scope struct {
	file    *splice.File
	nesting int
	// The nearest names above the node. A variable's name replaces "value", and a schema property's for "default".
	key, parent, grandparent string
	inherited                inherited
}

func (p scope) below(key string) scope {
	p.key, p.parent, p.grandparent = key, p.key, p.parent
	return p
}

// stopped says whether the search is over a limit or canceled.
func (s *scanner) stopped() bool {
	switch {
	case s.err != nil:
	case len(s.Matches)+len(s.Findings) > maxMatches:
		s.err = fmt.Errorf("it holds more than %d references", maxMatches)
	default:
		s.err = s.ctx.Err()
	}
	return s.err != nil
}

func (s *scanner) walk(n *yaml.Node, at scope) {
	if splice.IsNew(n) || s.stopped() {
		return
	}
	switch n.Kind {
	case yaml.MappingNode:
		s.mapping(n, at)
	case yaml.SequenceNode:
		s.list(n, at)
	case yaml.ScalarNode:
		s.scalar(n, at)
	case yaml.AliasNode:
		s.alias(n.Alias, at)
	}
}

// alias searches a short scalar again, since this key may be a better hint than the anchor's was.
func (s *scanner) alias(anchor *yaml.Node, at scope) {
	if anchor.Kind != yaml.ScalarNode || len(anchor.Value) > maxReference || s.fruitless[anchor] == maxFruitless {
		return
	}
	count := len(s.Matches) + len(s.Findings)
	s.scalar(anchor, at)
	if len(s.Matches)+len(s.Findings) == count {
		s.fruitless[anchor]++
	}
}

func (s *scanner) mapping(n *yaml.Node, at scope) {
	at.inherited = s.joinFields(mappingFields(n, at), at)
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := pair[0].Value, pair[1]
		if isFreeText(key) && splice.Resolve(value).Kind == yaml.ScalarNode && s.roles[value] == 0 {
			continue
		}
		below := at
		if name := nameOf(n, key); name != "" {
			below = at.below(name)
		}
		s.path = append(s.path, step{key: key})
		if at.nesting > 0 && strings.Contains(key, ":") {
			s.walk(pair[0], at) // a key of a manifest's own cannot be an image, but one in an operator's JSON can
		}
		s.walk(value, below)
		s.path = s.path[:len(s.path)-1]
	}
}

// isFreeText names the keys whose text is never pulled or fetched.
func isFreeText(key string) bool {
	switch key {
	case "description", "deprecationWarning", "base64data", "pattern", "jsonPath", "api-approved.kubernetes.io", "cert-manager.io/inject-ca-from":
		return true
	}
	return false
}

// nameOf is the name that a mapping's key gives its value; "" if it passes on the mapping's own.
func nameOf(mapping *yaml.Node, key string) string {
	switch key {
	case "properties", "items", "default", "<<":
		return ""
	case "value":
		return splice.Text(mapping, "name")
	}
	return key
}

func (s *scanner) list(n *yaml.Node, at scope) {
	s.joinFields(listFields(n, at), at)
	flag := ""
	for index, item := range n.Content {
		below := at
		if flag != "" {
			below = at.below(flag)
		}
		s.path = append(s.path, step{item: item, index: index})
		s.walk(item, below)
		s.path = s.path[:len(s.path)-1]
		flag = ""
		if isFlag(item.Value) {
			flag = item.Value
		}
	}
}

func isFlag(arg string) bool { return strings.HasPrefix(arg, "-") && !strings.ContainsAny(arg, "= \n") }

func (s *scanner) scalar(n *yaml.Node, at scope) {
	role := s.roles[n]
	if s.handled[n] || role == label || role == 0 && !strings.ContainsAny(n.Value, ":/") {
		return
	}
	count := len(s.Matches)
	value := trimmed(at.file, n)
	if role != 0 {
		s.handled[n] = s.declared(value, role)
		if s.handled[n] {
			return
		}
	}
	if inner := s.document(n, at); inner != nil {
		at.file.Nest(n, inner)
		at.file = inner
		at.nesting++
		at.inherited = inherited{}
		for _, doc := range inner.Docs {
			s.walk(doc, at)
		}
	} else {
		s.text(value, at)
	}
	if role != 0 && len(s.Matches) == count {
		s.invalid(value)
	}
	if n.Anchor != "" && (role != 0 || slices.ContainsFunc(s.Matches[count:], func(match Match) bool { return match.Kind != "" })) {
		s.handled[n] = true
	}
}

func trimmed(file *splice.File, n *yaml.Node) Span {
	end := len(strings.TrimRight(n.Value, " \t\r\n"))
	return Span{file, n, end - len(strings.TrimLeft(n.Value[:end], " \t\r\n")), end}
}

// declared matches a value that OLM's conventions make an image. It returns false for a variable that may hold several.
func (s *scanner) declared(value Span, r role) bool {
	image, err := ref.Parse(value.text())
	switch {
	case (err != nil || value.node.Tag != "!!str") && r == relatedEnv:
		return false
	case err != nil || value.node.Tag != "!!str":
		s.invalid(value)
	case r == relatedEnv && isBare(image):
		// The operator may add a tag of its own, so a missing "latest" must not break the bundle.
		s.add(Match{Form: Name, Kind: model.Partial, Image: image, Span: withoutScheme(value)})
	default:
		s.add(Match{Form: Full, Kind: model.Declared, Image: image, Span: withoutScheme(value)})
	}
	return true
}

func (s *scanner) invalid(value Span) {
	s.report(model.Invalid, value.text(), "the field does not hold a valid image reference", "report it to the operator's authors; if an image is meant, list it under the package's images")
}

func isBare(image ref.Image) bool { return image.Tag == "" && image.Digest == "" }

func withoutScheme(value Span) Span {
	scheme, _ := ref.CutScheme(value.text())
	return value.part(len(scheme), value.end-value.start)
}

// document parses a value that is JSON or YAML itself.
func (s *scanner) document(n *yaml.Node, at scope) *splice.File {
	text := strings.TrimSpace(n.Value)
	bracketed := strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
	keyed := strings.Contains(text, "\n") && strings.Contains(text, ": ")
	if at.nesting == maxNesting || !bracketed && !keyed {
		return nil
	}
	inner, err := at.file.ParseValue(s.ctx, n)
	if errors.Is(err, splice.ErrTooLarge) {
		s.err = err
	}
	if err != nil || !inner.IsJSON() && slices.ContainsFunc(inner.Docs, isScript) {
		return nil
	}
	return inner
}

// isScript recognizes scripts and templates that happen to parse, with their text in keys, where no search looks.
func isScript(n *yaml.Node) bool {
	for at, child := range n.Content {
		isKey := n.Kind == yaml.MappingNode && at%2 == 0
		if isKey && (child.Kind != yaml.ScalarNode || strings.ContainsAny(child.Value, " =:")) || isScript(child) {
			return true
		}
	}
	return false
}

func (s *scanner) add(match Match) {
	// Results outlive the parse, and a part of a value would keep all of its document in memory.
	match.Field, match.Text = s.field(), strings.Clone(match.Span.text())
	s.Matches = append(s.Matches, match)
}

func (s *scanner) addIncomplete(image ref.Image, text string) {
	s.Incomplete = append(s.Incomplete, Match{Field: s.field(), Text: strings.Clone(text), Form: Name, Image: image})
}

func (s *scanner) report(kind model.FindingKind, value, why, next string) {
	s.Findings = append(s.Findings, model.Finding{Kind: kind, Field: s.field(), Value: strings.Clone(Shorten(value)), Why: why, Next: next})
}

// field formats the path, with an item's name in place of its index where it has one.
func (s *scanner) field() string {
	var out strings.Builder
	for _, step := range s.path {
		if out.Len() > maxShown {
			break
		}
		if step.item == nil {
			out.WriteString("." + Shorten(step.key))
		} else if name := splice.Text(step.item, "name"); name != "" {
			out.WriteString("[" + Shorten(name) + "]")
		} else {
			out.WriteString("[" + strconv.Itoa(step.index) + "]")
		}
	}
	return Shorten(strings.TrimPrefix(out.String(), "."))
}

// Shorten cuts a text that is longer than any valid name or reference. Aliases can repeat one without end.
func Shorten(s string) string {
	if len(s) <= maxShown {
		return s
	}
	return strings.ToValidUTF8(s[:maxShown], "") + "..."
}
