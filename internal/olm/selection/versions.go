package selection

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/blang/semver/v4"
)

// versions is a value of the config's versions key.
type versions struct {
	text   string
	heads  bool
	within semver.Range // nil for heads and all

	pins       []semver.Range // its terms that name one version
	exclusions []semver.Range // what its != terms name
}

func (v versions) takes(n *node) bool { return v.within == nil || n.isIn(v.within) }

// excludes says whether a != term is what names n, as opposed to a range that merely ends before it.
func (v versions) excludes(n *node) bool {
	return !v.takes(n) && slices.ContainsFunc(v.exclusions, n.isIn)
}

// CheckVersions says whether s is heads, all or a version range.
func CheckVersions(s string) error {
	_, err := parseVersions(s)
	return err
}

func parseVersions(s string) (versions, error) {
	v := versions{text: strings.TrimSpace(s)}
	switch strings.ToLower(v.text) {
	case "heads", "":
		v.heads = true
		return v, nil
	case "all", "*":
		return v, nil
	}
	for alternative := range strings.SplitSeq(v.text, "||") {
		within, err := v.parseTerms(alternative)
		if err != nil {
			return v, fmt.Errorf(`%q is not heads, all or a version range such as ">=1.2.0 <2.0.0": %w`, s, err)
		}
		if v.within != nil {
			within = within.OR(v.within)
		}
		v.within = within
	}
	return v, nil
}

var (
	term       = regexp.MustCompile(`^(>=|<=|==|!=|[<>=!~^])?\s*[vV]?([0-9][0-9A-Za-z.*+-]*)(?:[\s,]+|$)`)
	fromTo     = regexp.MustCompile(`^(\S+)\s+-\s+(\S+)$`)
	incomplete = regexp.MustCompile(`^([0-9]{1,18})(?:\.([0-9]{1,18}))?(?:\.[xX*]){0,2}$`)
)

// parseTerms reads comparisons that must all hold. semver.ParseRange would
// refuse "1.2" and commas, and silently drops a term of one character.
func (v *versions) parseTerms(s string) (semver.Range, error) {
	s = fromTo.ReplaceAllString(strings.TrimSpace(s), ">=$1 <=$2")
	if s == "" {
		return nil, errors.New("a side of || is empty")
	}
	within := semver.Range(func(semver.Version) bool { return true })
	exact := 0
	for s != "" {
		match := term.FindStringSubmatch(s)
		if match == nil {
			return nil, fmt.Errorf("cannot read %q", s)
		}
		if strings.Trim(match[1], "=") == "" {
			exact++
			if exact > 1 {
				return nil, errors.New("put || between versions to select each of them")
			}
		}
		matches, err := comparison(match[1], match[2])
		if err != nil {
			return nil, fmt.Errorf("cannot read %q: %w", match[2], err)
		}
		switch operator := strings.Trim(match[1], "="); {
		case operator == "!":
			v.exclusions = append(v.exclusions, func(version semver.Version) bool { return !matches(version) })
		case operator == "" && !incomplete.MatchString(match[2]):
			v.pins = append(v.pins, matches)
		}
		within = within.AND(matches)
		s = s[len(match[0]):]
	}
	return within, nil
}

// comparison reads an incomplete version as a series: 1.2 is every 1.2.x.
func comparison(operator, text string) (semver.Range, error) {
	bound, parts, err := parseBound(text)
	if err != nil {
		return nil, err
	}
	order := func(v semver.Version) int { return cmp.Or(series(v, parts).Compare(bound), compareBuild(v, bound)) }
	sameSeries := func(parts int) semver.Range {
		return func(v semver.Version) bool { return order(v) >= 0 && series(v, parts).EQ(series(bound, parts)) }
	}
	switch operator {
	case ">=":
		return func(v semver.Version) bool { return order(v) >= 0 }, nil
	case ">":
		return func(v semver.Version) bool { return order(v) > 0 }, nil
	case "<=":
		return func(v semver.Version) bool { return order(v) <= 0 }, nil
	case "<":
		return func(v semver.Version) bool { return order(v) < 0 }, nil
	case "!=", "!":
		return func(v semver.Version) bool { return order(v) != 0 }, nil
	case "~":
		return sameSeries(min(parts, 2)), nil
	case "^":
		if bound.Major == 0 {
			return sameSeries(min(parts, 2)), nil
		}
		return sameSeries(1), nil
	}
	return func(v semver.Version) bool { return order(v) == 0 }, nil
}

// compareBuild orders the rebuilds of one release, which semver treats as equal. A bound with no build metadata matches them all.
func compareBuild(v, bound semver.Version) int {
	if len(bound.Build) == 0 {
		return 0
	}
	return slices.CompareFunc(v.Build, bound.Build, func(a, b string) int {
		if strings.Trim(a+b, "0123456789") == "" {
			return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) // 9 before 10
		}
		return cmp.Compare(a, b)
	})
}

// parseBound also says how many of the three numbers were given.
func parseBound(text string) (bound semver.Version, parts int, err error) {
	match := incomplete.FindStringSubmatch(text)
	if match == nil {
		bound, err = semver.Parse(text)
		return bound, 3, err
	}
	bound.Major, _ = strconv.ParseUint(match[1], 10, 64)
	if match[2] == "" {
		return bound, 1, nil
	}
	bound.Minor, _ = strconv.ParseUint(match[2], 10, 64)
	return bound, 2, nil
}

func series(v semver.Version, parts int) semver.Version {
	switch parts {
	case 1:
		return semver.Version{Major: v.Major}
	case 2:
		return semver.Version{Major: v.Major, Minor: v.Minor}
	}
	return v
}
