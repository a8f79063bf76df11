package recipe

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/blang/semver/v4"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

func testConfig() *config.Config {
	c := config.Defaults()
	c.Destination.Repository = "m.test/olm"
	return c
}

func plan(t *testing.T, c *config.Config, pkg config.Package, version string, samples ...string) *Plan {
	t.Helper()
	p, err := For(c.Images.Pin, pkg, Bundle{
		Version: version,
		Sample:  func(string, string) []string { return slices.Clone(samples) },
		HasEnv:  func(name string) bool { return name == "ARGOCD_DEX_IMAGE" },
	})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func images(p *Plan) (list []string) {
	for _, need := range p.Images {
		list = append(list, string(need.Kind)+" "+need.Image.String())
	}
	return list
}

func TestBuiltinRecipesPassTheChecksThatAConfigMust(t *testing.T) {
	entries, err := builtins.ReadDir("builtin")
	if err != nil || len(entries) == 0 {
		t.Fatal("no recipes: ", err)
	}
	for _, entry := range entries {
		name := strings.TrimSuffix(entry.Name(), ".yaml")
		all, err := readBuiltin(name)
		var pins, setsPrefix bool
		for _, s := range all {
			_, badRange := semver.ParseRange(s.Versions)
			err = errors.Join(err, badRange, Check(testConfig(), config.Package{Name: name, Recipe: s.Recipe}))
			pins = pins || s.Pin != ""
			setsPrefix = setsPrefix || strings.Contains(fmt.Sprint(s.Recipe), "${prefix")
			for _, w := range s.Warnings {
				if !slices.Contains([]condition{mirrorHasPort, operatorHasNoTag, clusterHasProxy}, w.When) || w.Why == "" || w.Next == "" {
					t.Errorf("%s: bad warning %+v", name, w)
				}
			}
		}
		if pins && setsPrefix {
			t.Errorf("%s: Place drops its pin under maxDepth, after Scan has relied on it", name)
		}
		if err != nil || len(all) == 0 {
			t.Errorf("%s: %d sections, %v", name, len(all), err)
		}
	}
}

func TestRecipesKeepToTheirVersions(t *testing.T) {
	for _, c := range []struct {
		pkg, version       string
		settings, findings int
	}{
		{"elastic-cloud-eck", "1.0.1", 0, 0}, {"elastic-cloud-eck", "1.1.0", 1, 0}, {"elastic-cloud-eck", "nightly", 0, 0},
		{"cloudnative-pg", "1.14.0", 0, 0}, {"cloudnative-pg", "1.27.1", 1, 0}, {"cloudnative-pg", "1.30.0", 2, 0},
		{"prometheus", "0.32.0", 0, 0}, {"prometheus", "0.56.3", 3, 0}, {"prometheus", "0.70.0", 3, 0},
		{"karmada-operator", "1.10.0", 0, 0}, {"argocd-operator", "0.17.0", 8, 0}, {"../builtin/prometheus", "0.70.0", 0, 0},
	} {
		if p := plan(t, testConfig(), config.Package{Name: c.pkg}, c.version); len(p.Settings) != c.settings || len(p.Findings) != c.findings {
			t.Errorf("%s %s: settings %v, findings %v", c.pkg, c.version, p.Settings, p.Findings)
		}
	}
}

func TestConfigAndBundleOverrideARecipe(t *testing.T) {
	pkg := config.Package{Name: "argocd-operator", Recipe: config.Recipe{Env: map[string]string{"ARGOCD_IMAGE": "${image a.io/argo:1}"}}}
	p := plan(t, testConfig(), pkg, "0.18.0")
	expect.Equal(t, images(p), []string{"declared a.io/argo:1"})
	if got := fmt.Sprint(p.Embedded); !strings.Contains(got, "public.ecr.aws") || strings.Contains(got, "argoproj/") || strings.Contains(got, "dex") {
		t.Errorf("expected in the operator's image: %s", got)
	}
	pkg.NoRecipe = true
	if p := plan(t, testConfig(), pkg, "0.18.0"); len(p.Settings) != 1 || len(p.Embedded) != 0 {
		t.Errorf("with noRecipe: %+v", p)
	}
}

// A version that a recipe spelt out would be another than the operator's own, in some release.
func TestNoBuiltinRecipeSpellsOutAVersion(t *testing.T) {
	entries, err := builtins.ReadDir("builtin")
	expect.NoError(t, err)
	for _, entry := range entries {
		for _, version := range []string{"0.18.0", "1.18.0", "3.5.0", "5.12.0"} {
			p := plan(t, testConfig(), config.Package{Name: strings.TrimSuffix(entry.Name(), ".yaml")}, version, "77.7.7")
			for _, need := range p.Images {
				if tag := need.Image.Tag; !strings.HasSuffix(tag, version) && !strings.HasSuffix(tag, "77.7.7") && !strings.HasPrefix(entry.Name(), "percona") {
					t.Errorf("%s names %s for %s", entry.Name(), need.Image, version)
				}
			}
		}
	}
}

func TestAnOverrideOfTheImagesENVKeepsTheFormOfItsValue(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("d", 64)
	for _, c := range []struct {
		value, text, image string
		isPinned           bool
		want               string
	}{
		{"a.io/x:1", "a.io/x:1", "a.io/x:1", false, "${repository a.io/x:1}:${tag a.io/x:1}"},
		{"a.io/x:1", "a.io/x:1", "a.io/x:1", true, "${image a.io/x:1}"},
		{"a.io/x" + digest, "a.io/x" + digest, "a.io/x" + digest, false, "${image a.io/x" + digest + "}"},
		{"a.io/x", "a.io/x", "a.io/x:2", true, "${repository a.io/x:2}"},
		{"--${file y}=a.io/x", "a.io/x", "a.io/x", false, "--$${file y}=${repository a.io/x:latest}"},
	} {
		image, err := ref.Parse(c.image)
		expect.NoError(t, err)
		expect.Equal(t, ImageEnv("op/manager", "A", c.value, map[string]ref.Image{c.text: image}, func(ref.Image) bool { return c.isPinned }).Value, c.want)
	}
}

func TestRecipeNeverPinsLessButThePackageMay(t *testing.T) {
	for _, c := range [][3]config.Pin{{"none", "", "declared"}, {"all", "", "all"}, {"all", "none", "none"}} {
		conf := testConfig()
		conf.Images.Pin = c[0]
		if got := plan(t, conf, config.Package{Name: "grafana-operator", Recipe: config.Recipe{Pin: c[1]}}, "5.20.0").Pin; got != c[2] {
			t.Errorf("images.pin %q, pin %q: got %s", c[0], c[1], got)
		}
	}
}

func TestSamplesStayText(t *testing.T) {
	pkg := config.Package{Name: "op", Recipe: config.Recipe{Images: []string{"a.io/x:${sample A spec.version}"}}}
	got := images(plan(t, testConfig(), pkg, "1.0.0", "2", "${file https://b.io/x}", `1", "a`, "", "1", "2"))
	if !slices.Equal(got, []string{"declared a.io/x:1", "declared a.io/x:2"}) {
		t.Errorf("%q", got)
	}
	pkg.Images, pkg.Env = []string{"a.io/x:" + strings.Repeat("${sample A b}", 7)}, map[string]string{"A": "${sample A b}"}
	if p := plan(t, testConfig(), pkg, "1.0.0", "1", "2"); len(p.Images)+len(p.Settings) > 0 || len(p.Findings) != 2 {
		t.Errorf("too many values gave %+v", p)
	}
}

func TestCheckNamesTheKeyAndTheCause(t *testing.T) {
	c := testConfig()
	c.Destination.MaxDepth = 2
	env := func(value string) config.Recipe { return config.Recipe{Env: map[string]string{"A": value}} }
	for want, r := range map[string]config.Recipe{
		"env A: ${versions}: no such placeholder; the nearest is ${version}": env("${versions}"),
		"destination.maxDepth":               env("${prefix a.io}"),
		"arg --a: ${prefix}: it sets":        {Args: []string{"--a=${prefix a.io}", "--a=b"}},
		"images: this list":                  {Images: []string{"${prefix a.io}/x:1"}},
		"must start with a registry host":    env("${prefix a}"),
		"not closed":                         env("${image a.io/x:1"),
		"a repository with no tag":           env("${image ${embedded a.io/x:1}}"),
		"must be all that":                   env("${embedded a.io/x}"),
		"a kind and a field":                 env("${sample A}"),
		"a setting takes one":                env("${earlier 1}"),
		"with the tag":                       env("${repository a.io/x}"),
		"not an http or https URL":           env("${file ftp://a.io/x}"),
		"not a valid variable name":          {Env: map[string]string{"A=B": ""}},
		"not an image reference":             {Images: []string{"a.io/X Y"}},
		"holds upstream names":               {Images: []string{"${image a.io/x:1}"}},
		"holds credentials":                  {Files: []config.File{{URL: "https://me:hunter2@a.io/x"}}},
		"${file}: the URL holds credentials": env("${file https://me:hunter2@a.io/x}"),
		"not 64 hexadecimal digits":          {Files: []config.File{{URL: "https://a.io/x", SHA256: "abc"}}},
		"write --name=value":                 {Args: []string{"--name value"}},
		"a field that can have a default":    {Defaults: []config.Default{{CRD: "a", Field: "metadata.name"}}},
	} {
		err := Check(c, config.Package{Name: "op", Recipe: r})
		if _, usage := errors.AsType[*fault.Usage](err); !usage || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
