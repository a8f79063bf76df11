package cluster

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
)

// TestMain sets defaults that -rapid.seed still overrides.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

func needing(pkg model.Package, providers ...string) model.Package {
	for _, name := range providers {
		pkg.Bundles[0].Requires = append(pkg.Bundles[0].Requires, model.Provider{Package: name, Channels: []string{"1.0"}})
	}
	return pkg
}

func withUnmetDependency(pkg model.Package) model.Package {
	pkg.Findings = []model.Finding{{Kind: model.Dependency, Bundle: "head"}}
	return pkg
}

func TestDependenciesAreInstalledOnce(t *testing.T) {
	const all, own = allNamespaces, ownNamespace
	for name, c := range map[string]struct {
		packages   []model.Package
		namespaces map[string]string
		want       string // each package's namespace and mode
		warning    string
	}{
		"dependents join the dependency": {
			packages: []model.Package{needing(operator("alloy", "alloy-system", all), "certs"), operator("certs", "certs-system", all), needing(operator("dbaas", "", all), "certs")},
			want:     "alloy certs-system AllNamespaces, certs certs-system AllNamespaces, dbaas certs-system AllNamespaces",
		},
		"through a chain": {
			packages: []model.Package{needing(operator("a", "a", all), "b"), needing(operator("b", "b", all), "c"), operator("c", "", all)},
			want:     "a operators AllNamespaces, b operators AllNamespaces, c operators AllNamespaces",
		},
		"the common mode does not suit operators": {
			packages: []model.Package{needing(operator("app", "", own), "certs"), operator("certs", "", all, own), operator("other", "", all)},
			want:     "app app OwnNamespace, certs app OwnNamespace, other operators AllNamespaces",
		},
		"the config's namespace wins, and other dependents follow": {
			packages:   []model.Package{operator("certs", "", all), needing(operator("db", "", all), "certs"), needing(operator("web", "", all), "certs")},
			namespaces: map[string]string{"db": "data"},
			want:       "certs data AllNamespaces, db data AllNamespaces, web data AllNamespaces",
		},
		"two copies that watch different namespaces work, and stay": {
			packages: []model.Package{needing(operator("app", "", own), "store"), operator("store", "", own)},
			want:     "app app OwnNamespace, store store OwnNamespace",
		},
		"no common mode, which stops no other dependent": {
			packages: []model.Package{needing(operator("app", "", own), "certs"), operator("certs", "", all), needing(operator("db", "db", all), "certs")},
			want:     "app app OwnNamespace, certs operators AllNamespaces, db operators AllNamespaces",
			warning:  "app needs certs, and the second copy that OLM installs in app will fail: they have no install mode in common",
		},
		"the config keeps them apart": {
			packages:   []model.Package{needing(operator("app", "", all), "certs"), operator("certs", "", all)},
			namespaces: map[string]string{"app": "one", "certs": "two"},
			want:       "app one AllNamespaces, certs two AllNamespaces",
			warning:    "give them one namespace in the config",
		},
		"an unmet dependency stops no other": {
			packages: []model.Package{withUnmetDependency(operator("lone", "operators", all)), operator("other", "", all), needing(operator("user", "", all), "lone")},
			want:     "lone lone AllNamespaces, other operators AllNamespaces, user lone AllNamespaces",
			warning:  "user needs lone, which has a dependency that this catalog does not meet",
		},
		"nor the dependency that is met": {
			packages: []model.Package{operator("certs", "", all), withUnmetDependency(needing(operator("lone", "", all), "certs"))},
			want:     "certs operators AllNamespaces, lone lone AllNamespaces",
			warning:  "lone has a dependency that this catalog does not meet",
		},
		"unless the config insists": {
			packages:   []model.Package{withUnmetDependency(operator("lone", "", all))},
			namespaces: map[string]string{"lone": "operators"},
			want:       "lone operators AllNamespaces",
			warning:    "it stops every other Subscription in operators",
		},
	} {
		t.Run(name, func(t *testing.T) {
			settings := testConfig()
			for pkg, namespace := range c.namespaces {
				settings.Packages = append(settings.Packages, config.Package{Name: pkg, Namespace: namespace})
			}
			pub := &model.Publication{Packages: c.packages}
			placed, err := place(pub, settings)
			expect.NoError(t, err)
			expect.Equal(t, strings.Join(model.Convert(placed.operators.names(), func(pkg string) string {
				return fmt.Sprint(pkg, " ", placed.at[pkg], " ", placed.placement[placed.at[pkg]].modes[0])
			}), ", "), c.want)
			warnings := strings.Join(model.Convert(render(t, pub, settings, Options{}, Subscriptions), func(m Manifest) string { return m.Warning }), "")
			expect.Contains(t, warnings, c.warning)
			expect.EqualFor(t, "there is a warning", warnings != "", c.warning != "")
			expect.EqualFor(t, "there is a note", SubscriptionNote(pub, settings) != "", c.warning != "")
		})
	}
}

func TestDependencyFollowsTheChannelThatHasTheNeededVersion(t *testing.T) {
	app := operator("app", "", multiNamespace)
	app.Bundles[0].Requires = []model.Provider{{Package: "certs", Channels: []string{"beta"}}}
	pub, c := &model.Publication{Packages: []model.Package{app, operator("certs", "", allNamespaces)}}, testConfig()
	expect.Equal(t, subscriptionOf(t, render(t, pub, c, Options{}, Subscriptions)[1]).Spec.Channel, "beta")

	pub.Packages[0].Bundles[0].Install.Modes = []string{allNamespaces}
	c.Packages = []config.Package{{Name: "certs", Subscription: `{"channel": "1.0"}`}}
	expect.Contains(t, render(t, pub, c, Options{}, Subscriptions)[0].Warning, `set its subscription.channel to one of "beta"`)
}

func TestGatheringMovesOnlyWhatDependsAndKeepsEachGroupUsable(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		names := []string{"a", "b", "c", "d", "e"}
		var alone, tied model.Publication
		involved := map[string]bool{}
		for _, name := range names {
			modes := rapid.SliceOfN(rapid.SampledFrom(installModes()[:3]), 1, 3).Draw(r, "modes")
			suggests := rapid.SampledFrom([]string{"", "", "x", "y"}).Draw(r, "namespace")
			providers := slices.DeleteFunc(rapid.SliceOfN(rapid.SampledFrom(names), 0, 1).Draw(r, "needs"), func(other string) bool { return other == name })
			for _, provider := range providers {
				involved[name], involved[provider] = true, true
			}
			alone.Packages = append(alone.Packages, operator(name, suggests, modes...))
			tied.Packages = append(tied.Packages, needing(operator(name, suggests, modes...), providers...))
		}
		before, _ := place(&alone, testConfig())
		after, _ := place(&tied, testConfig())
		for _, name := range names {
			mode := after.placement[after.at[name]].modes[0]
			if !slices.Contains(supportedModes(after.operators[name]), mode) {
				r.Fatalf("%s is in a group for %s", name, mode)
			}
			if !involved[name] && (after.at[name] != before.at[name] || mode != before.placement[before.at[name]].modes[0]) {
				r.Fatalf("%s has moved to %s, or has the mode %s", name, after.at[name], mode)
			}
		}
	})
}
