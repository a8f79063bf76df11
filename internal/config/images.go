package config

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/recatalog/recatalog/internal/oci/ref"
)

// scope is a set of images: one reference, or all at or below a name.
type scope struct {
	names       []string // "docker.io/x" is both an organisation and the image library/x
	tag, digest string
}

var hostOnly = regexp.MustCompile(`^(localhost|[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+)(:[0-9]+)?$`)

func isHost(text string) bool { return hostOnly.MatchString(text) }

func parseScope(text string) (scope, bool) {
	text = strings.TrimSuffix(strings.TrimSpace(text), "/")
	if isHost(text) {
		return scope{names: []string{strings.ToLower(text)}}, true
	}
	image, err := ref.Parse(text)
	s := scope{names: []string{image.Name()}, tag: image.Tag, digest: image.Digest}
	if org, ok := strings.CutPrefix(image.Name(), ref.DockerHub+"/library/"); ok && !s.isExact() {
		s.names = append(s.names, ref.DockerHub+"/"+org)
	}
	return s, err == nil
}

func (s scope) isExact() bool { return s.tag != "" || s.digest != "" }

// covers returns the part of the image's name that is below the scope.
func (s scope) covers(image ref.Image) (below string, ok bool) {
	if s.tag != "" && s.digest == "" && s.tag != image.ImpliedTag() || s.digest != "" && s.digest != image.Digest {
		return "", false
	}
	for _, name := range s.names {
		if below, ok := strings.CutPrefix(image.Name(), name); ok && (below == "" || below[0] == '/' && !s.isExact()) {
			return below, true
		}
	}
	return "", false
}

// Ignores says whether images.ignore covers the image.
func (i Images) Ignores(image ref.Image) bool { return matchesAny(i.Ignore, image) }

func matchesAny(patterns []string, image ref.Image) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		if expression, isRegexp := cutSlashes(pattern); isRegexp {
			return matchesRegexp(expression, image.String())
		}
		if !strings.Contains(pattern, "*") {
			s, _ := parseScope(pattern)
			_, ok := s.covers(image)
			return ok
		}
		return slices.ContainsFunc([]string{"", ref.DockerHub + "/", ref.DockerHub + "/library/"}, func(implied string) bool {
			return glob(implied+pattern, image.String()) || glob(implied+pattern, image.Name())
		})
	})
}

// cutSlashes returns the expression of a pattern that is written /like this/.
func cutSlashes(pattern string) (expression string, ok bool) {
	if len(pattern) < 3 || pattern[0] != '/' || pattern[len(pattern)-1] != '/' {
		return "", false
	}
	return pattern[1 : len(pattern)-1], true
}

var compiled sync.Map // by expression, its *regexp.Regexp

// matchesRegexp takes an expression that Validate has checked.
func matchesRegexp(expression, text string) bool {
	known, ok := compiled.Load(expression)
	if !ok {
		known, _ = compiled.LoadOrStore(expression, regexp.MustCompile(expression))
	}
	return known.(*regexp.Regexp).MatchString(text)
}

// glob matches text against a pattern whose * matches anything, including slashes.
func glob(pattern, text string) bool {
	parts := strings.Split(pattern, "*")
	text, ok := strings.CutPrefix(text, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, text, ok = strings.Cut(text, part)
		}
	}
	return ok && strings.HasSuffix(text, parts[len(parts)-1])
}

// Fetched is the image to fetch for one that a bundle references: itself, or the result of the most specific rule of images.substitute.
func (i Images) Fetched(image ref.Image) ref.Image {
	routed, best := image, -1
	for _, rule := range i.Substitute {
		from, _ := parseScope(rule.From)
		below, ok := from.covers(image)
		specificity := len(image.Name()) - len(below) + len(from.tag) + len(from.digest)
		if !ok || specificity <= best {
			continue
		}
		to, _ := parseScope(rule.To)
		name := to.names[0]
		if below != "" {
			name = to.names[len(to.names)-1] + below
		}
		if next, err := ref.Parse(name); err == nil {
			next.Tag, next.Digest = image.Tag, image.Digest
			if to.isExact() {
				next.Tag, next.Digest = to.tag, to.digest
			}
			routed, best = next, specificity
		}
	}
	return routed
}
