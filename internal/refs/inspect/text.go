package inspect

import (
	"context"
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/refs/scan"
	"github.com/recatalog/recatalog/internal/refs/splice"
)

// document is a text file. One with no name of its own, as a long string of a program is, has a path that ends in "!".
type document struct{ path, text string }

// gap stands for what a template leaves open. It is valid in a tag, and in no other part of a name.
const gap = "__GAP__"

var bearsOnImages = regexp.MustCompile(`(?i)image|repo|registry|[a-z]\.[a-z]+/[a-z]`)

func mayNameImage(text string) bool {
	return slices.ContainsFunc([]string{"mage", "MAGE", "epo", "EPO", ".io/", "egistry", "ecr.aws/", "pkg.dev/"}, func(part string) bool { return strings.Contains(text, part) })
}

// inText searches YAML or JSON by its structure, and anything else by its lines.
func inText(ctx context.Context, d document) []model.Candidate {
	if !mayNameImage(d.text) || scan.CanSkip(ctx, []byte(d.text)) {
		return nil
	}
	isAssignments := slices.Contains([]string{".properties", ".env", ".conf", ".toml"}, path.Ext(d.path))
	if !isAssignments {
		if file, err := splice.Parse(ctx, []byte(d.text)); err == nil {
			return withoutTables(inYAML(ctx, d.path, file), tableSize+1, func(int, []int) bool { return false })
		}
	}
	return inLines(ctx, d.path, d.text, isAssignments)
}

var imageKey = regexp.MustCompile(`(?i)(image|repository)[^.]*(\.[^.]*)?$`)

func inYAML(ctx context.Context, file string, parsed *splice.File) (found []model.Candidate) {
	result, err := scan.Find(ctx, parsed)
	if err != nil {
		return []model.Candidate{tooMuch(file)}
	}
	matches := slices.DeleteFunc(result.Matches, func(m scan.Match) bool { return m.Kind == "" || m.Form == scan.URL || m.InProse })
	for n, m := range slices.Concat(matches, result.Incomplete) {
		if !isUpstream(m.Image) || strings.Contains(m.Image.Name(), gap) {
			continue
		}
		w, _ := scan.ParseWord(m.Image.String())
		c := model.Candidate{Form: model.WholeName, Image: m.Image, Text: m.Text, File: file, Field: m.Field}
		hasHost := m.Image.Host != ref.DockerHub || strings.HasPrefix(m.Text, ref.DockerHub)
		c.Weak = !imageKey.MatchString(m.Field) && (!hasHost || !w.OnRegistry && !w.IsVersionTag && m.Image.Digest == "")
		switch isAsIs := m.Field == "image" || strings.HasSuffix(m.Field, ".image"); {
		case strings.Contains(m.Image.Tag, gap):
			c.Form, c.Image, c.Pattern = model.RepositoryName, m.Image.Tagged(""), strings.ReplaceAll(m.Image.Tag, gap, "%s")
		case isBare(m.Image) && (n >= len(matches) || !isAsIs):
			c.Form, c.Weak = model.RepositoryName, c.Weak || !strings.Contains(m.Text, "/")
		}
		c.Text = strings.ReplaceAll(c.Text, gap, "...")
		found = append(found, c)
	}
	return found
}

var (
	assignment = regexp.MustCompile(`^\s*(?:- +|export +|readonly +|local +)?["']?([\w.%/-]+)["']?\s*[:=]\s*["']?([^\s"']+)["']?[,;]?\s*(?:#.*)?$`)
	// As a shell, Spring and MicroProfile write a variable with its default.
	withDefault = regexp.MustCompile(`^\$\{[\w.-]+:[-=]?([^${}]+)\}$`)
	variableUse = regexp.MustCompile(`\$\{[^{}]*\}|\$\w+`)
)

// inLines searches the lines that assign one word to a key. Under areSiblings, a name and its tag may be on separate lines.
func inLines(ctx context.Context, file, text string, areSiblings bool) []model.Candidate {
	if !mayNameImage(text) {
		return nil
	}
	objects := []map[string]string{{}}
	for line := range strings.Lines(text) {
		if ctx.Err() != nil || len(objects)+len(objects[0]) > 100*maxCandidates {
			return []model.Candidate{tooMuch(file)}
		}
		if len(line) > 1024 || !areSiblings && !mayNameImage(line) {
			continue
		}
		match := assignment.FindStringSubmatch(line)
		// Quarkus has keys for the images that it builds with, and for profiles of tests.
		if match == nil || strings.HasPrefix(match[1], "quarkus.") || match[1][0] == '%' {
			continue
		}
		key, value := match[1], variableUse.ReplaceAllString(withDefault.ReplaceAllString(match[2], "$1"), gap)
		if isWanted := bearsOnImages.MatchString(line); areSiblings && (isWanted || nearTag.MatchString(value)) {
			objects[0][key] = value
		} else if isWanted {
			objects = append(objects, map[string]string{key: value})
		}
	}
	return inObjects(ctx, file, objects)
}

func inObjects(ctx context.Context, file string, objects []map[string]string) []model.Candidate {
	data, _ := json.Marshal(objects) // of strings only
	parsed, err := splice.Parse(ctx, data)
	if err != nil {
		return []model.Candidate{tooMuch(file)}
	}
	found := inYAML(ctx, file, parsed)
	for n := range found {
		_, found[n].Field, _ = strings.Cut(found[n].Field, "].")
	}
	return found
}

// tooMuch keeps a file that is over the scanner's limits from passing for one that names nothing.
func tooMuch(file string) model.Candidate {
	return model.Candidate{Form: model.NamePart, Text: "more names than can be read", File: file}
}

// InEnv is the File of a candidate in the image's own ENV.
const InEnv = "ENV"

func inEnv(ctx context.Context, env map[string]string) (found []model.Candidate) {
	env = maps.Clone(env)
	delete(env, "BASE_IMAGE") // what it was built from
	for _, c := range inObjects(ctx, InEnv, []map[string]string{env}) {
		c.Variable, _, _ = strings.Cut(c.Field, ".")
		if _, isSet := env[c.Variable]; !isSet {
			c.Variable = ""
		}
		// JBOSS_IMAGE_NAME=ubi9/openjdk-21 and its like describe the image itself.
		c.Weak = c.Weak || c.Image.Host == ref.DockerHub && !strings.Contains(c.Text, ":")
		found = append(found, c)
	}
	return found
}
