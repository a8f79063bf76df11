package selection

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/blang/semver/v4"
)

// versions is a value of the config's versions key.
type versions struct {
	text   string
	heads  bool
	within semver.Range // nil for heads and all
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
		within, err := parseTerms(alternative)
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
func parseTerms(s string) (semver.Range, error) {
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
	order := func(v semver.Version) int { return series(v, parts).Compare(bound) }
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
