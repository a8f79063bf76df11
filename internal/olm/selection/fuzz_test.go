package selection

import (
	"regexp"
	"testing"

	"github.com/blang/semver/v4"
)

// strictRange matches the ranges that semver.ParseRange reads too, and with the same meaning.
var strictRange = regexp.MustCompile(`^([<>]=?|!=)\d+\.\d+\.\d+(-rc\.\d+)?( (\|\| )?([<>]=?|!=)\d+\.\d+\.\d+(-rc\.\d+)?)*$`)

func FuzzVersionRange(f *testing.F) {
	f.Add(">=1.2.0 <2.0.0-rc.1 || >3.0.0 !=3.1.0", "~1.2", uint8(1), uint8(2), uint8(0), false)
	f.Add("1.2.0 - 1.3", "^0.2.1, !=0.2.x", uint8(1), uint8(3), uint8(9), true)
	f.Add("v1.*", "= 2", uint8(2), uint8(0), uint8(0), true)
	f.Fuzz(func(t *testing.T, a, b string, major, minor, patch uint8, prerelease bool) {
		v := semver.Version{Major: uint64(major), Minor: uint64(minor), Patch: uint64(patch)}
		if prerelease {
			v.Pre = []semver.PRVersion{{VersionStr: "rc"}, {VersionNum: 1, IsNum: true}}
		}
		first, err := parseVersions(a)
		if want, strictErr := semver.ParseRange(a); strictRange.MatchString(a) && strictErr == nil && (err != nil || first.within(v) != want(v)) {
			t.Fatalf("%q: semver says %v for %s, and we do not (%v)", a, want(v), v, err)
		}
		second, secondErr := parseVersions(b)
		if err != nil || secondErr != nil || first.within == nil || second.within == nil {
			return
		}
		either, err := parseVersions(a + "||" + b)
		if err != nil || either.within(v) != (first.within(v) || second.within(v)) {
			t.Fatalf("%q || %q is not their union at %s (%v)", a, b, v, err)
		}
	})
}
