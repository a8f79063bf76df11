package inspect

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// maxTags bounds the tags that are mirrored of one repository whose tag is a guess.
const maxTags = 4

var (
	version = regexp.MustCompile(`^v?\d+(\.\d+){1,2}([-_][\w.-]{1,60})?$`)
	anyTag  = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
	number  = regexp.MustCompile(`\d+`)
)

func isVersion(word string) bool {
	return word != "" && (word[0] == 'v' || word[0] <= '9') && version.MatchString(word)
}

// compareVersions goes by the numbers in two tags, whatever else they hold.
func compareVersions(a, b string) int {
	byValue := func(x, y string) int {
		x, y = strings.TrimLeft(x, "0"), strings.TrimLeft(y, "0")
		return cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y))
	}
	return cmp.Or(slices.CompareFunc(number.FindAllString(a, 4), number.FindAllString(b, 4), byValue), strings.Compare(a, b))
}

func highestFirst(versions []string, limit int) []string {
	sorted := slices.Compact(slices.SortedFunc(slices.Values(versions), func(a, b string) int { return compareVersions(b, a) }))
	return sorted[:min(len(sorted), limit)]
}

// EnvVersions lists the values of the variables that say they are a version or a tag.
func EnvVersions(env map[string]string) (versions []string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if (strings.HasSuffix(name, "VERSION") || strings.HasSuffix(name, "TAG")) && isVersion(env[name]) {
			versions = append(versions, env[name])
		}
	}
	return versions
}

// WithVersion is the image that a repository and a version or a digest make.
func WithVersion(c model.Candidate, version string) (ref.Image, bool) {
	text := strings.Replace(cmp.Or(c.Pattern, "%s"), "%s", version, 1)
	switch digest := strings.TrimPrefix(text, "@"); {
	case ref.IsDigest(version):
		return c.Image.At(version), true
	case ref.IsDigest(digest):
		return c.Image.At(digest), true
	}
	return c.Image.Tagged(text), anyTag.MatchString(text)
}

// Choice is what to mirror of a repository that has no version beside it.
type Choice struct {
	Images  []ref.Image
	Guessed bool // any of them may be the one that the operator runs
	// IsComplete is false if the operator may well run another.
	IsComplete bool
}

// Choose picks among a repository's tags. Those that stand with the repository outrank the other versions in the
// operator's code. So does what was set when it was built or is set in its environment (linked), since the lower ones are its history.
// The operator's patterns count only for a repository that has no tag for a version as it stands.
func Choose(c model.Candidate, linked, versions, patterns, tags []string) Choice {
	has := map[string]bool{}
	for _, tag := range tags {
		has[tag] = true
	}
	isTag := func(version string) bool {
		image, ok := WithVersion(c, version)
		return ok && has[image.Tag]
	}
	chosen := highestFirst(slices.DeleteFunc(slices.Clone(linked), func(v string) bool { return !isTag(v) }), maxVersions)
	isLinked := len(chosen) > 0
	if near := slices.DeleteFunc(slices.Clone(c.Tags), func(v string) bool { return !isTag(v) }); len(near) > 0 {
		chosen, versions = slices.Concat(near, slices.DeleteFunc(chosen, func(v string) bool { return slices.Contains(near, v) })), nil
	}
	for _, v := range versions {
		if isTag(v) && !slices.Contains(chosen, v) && (!isLinked || compareVersions(v, chosen[0]) > 0) {
			chosen = append(chosen, v)
		}
	}
	if len(chosen) == 0 && c.Pattern == "" && len(patterns) > 0 {
		return Choose(c, withPatterns(linked, patterns), withPatterns(versions, patterns), nil, tags)
	}
	if len(chosen) == 0 && c.Pattern == "" && !c.Guessed && has["latest"] {
		// Nothing shows whether the operator adds a tag, unless there is no other that it could add.
		isOnly := !slices.ContainsFunc(tags, func(tag string) bool { return tag != "latest" && !ref.IsReservedTag(tag) })
		return Choice{Images: []ref.Image{c.Image.Tagged("latest")}, Guessed: !isOnly, IsComplete: isOnly}
	}
	choice := Choice{Guessed: len(chosen) > 1, IsComplete: len(chosen) > 0 && len(chosen) <= maxTags}
	for _, v := range chosen[:min(len(chosen), maxTags)] {
		image, _ := WithVersion(c, v)
		choice.Images = append(choice.Images, image)
	}
	return choice
}

func withPatterns(versions, patterns []string) (tags []string) {
	for _, version := range versions {
		for _, pattern := range patterns {
			tags = append(tags, strings.Replace(pattern, "%s", version, 1))
		}
	}
	return tags
}

// withoutTables thins out the tags of one repository that differ only in their numbers, where there are at least size of them.
// It keeps those that are also used apart from the others, or else the highest.
func withoutTables(all []model.Candidate, size int, isApart func(member int, table []int) bool) (kept []model.Candidate) {
	tables := map[string][]int{}
	for n, c := range all {
		if c.Form == model.WholeName && number.MatchString(c.Image.Tag) {
			key := c.Image.Name() + ":" + number.ReplaceAllString(c.Image.Tag, "0")
			tables[key] = append(tables[key], n)
		}
	}
	isDropped := map[int]bool{}
	for _, table := range tables {
		tags := highestFirst(model.Convert(table, func(n int) string { return all[n].Image.Tag }), len(table))
		if len(tags) < size {
			continue
		}
		taken := slices.DeleteFunc(slices.Clone(table), func(n int) bool { return !isApart(n, table) })
		if len(taken) == 0 {
			taken = []int{table[slices.IndexFunc(table, func(n int) bool { return all[n].Image.Tag == tags[0] })]}
			all[taken[0]].Guessed = true
		}
		for _, n := range table {
			isDropped[n] = !slices.Contains(taken, n)
		}
		tags = slices.DeleteFunc(tags, func(tag string) bool {
			return slices.ContainsFunc(taken, func(n int) bool { return all[n].Image.Tag == tag })
		})
		all[taken[0]].Others = tags[:min(len(tags), 20)]
	}
	for n, c := range all {
		if !isDropped[n] {
			kept = append(kept, c)
		}
	}
	return kept
}
