package catalogimage

import (
	"slices"
	"testing"
)

func TestCacheFlagsAreCutFromACommand(t *testing.T) {
	for _, c := range []struct{ command, rest, caches []string }{
		{[]string{"serve", "/configs", "--cache-dir=/tmp/cache"}, []string{"serve", "/configs"}, []string{"/tmp/cache"}},
		{[]string{"serve", "--cache-dir", "/c", "/configs", "--cache-enforce-integrity=true"}, []string{"serve", "/configs"}, []string{"/c"}},
		{[]string{"sh", "-c", `opm serve /configs --cache-dir "/c" -p 1`}, []string{"sh", "-c", "opm serve /configs -p 1"}, []string{"/c"}},
		{[]string{"serve", ""}, []string{"serve", ""}, nil},
	} {
		if rest, caches := cutCache(c.command); !slices.Equal(rest, c.rest) || !slices.Equal(caches, c.caches) {
			t.Errorf("%q: got %q and %q", c.command, rest, caches)
		}
	}
}

func TestCacheFlagIsAddedToServe(t *testing.T) {
	for _, c := range []struct{ command, want []string }{
		{[]string{"serve", "/configs"}, []string{"serve", "/configs", "--cache-dir=/tmp/cache"}},
		{[]string{"sh", "-c", "/bin/opm serve /configs"}, []string{"sh", "-c", "/bin/opm serve --cache-dir=/tmp/cache /configs"}},
		{[]string{"/start.sh"}, nil},
	} {
		if added := addCacheFlag(&c.command); added != (c.want != nil) || added && !slices.Equal(c.command, c.want) {
			t.Errorf("got %q, want %q", c.command, c.want)
		}
	}
}
