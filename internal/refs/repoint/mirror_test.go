package repoint

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/refs/scan"
	"github.com/recatalog/recatalog/internal/refs/splice"
)

const csvPath = "manifests/csv.yaml"

var digest = "sha256:" + strings.Repeat("d", 64)

// csv is a CSV whose operator container has the given further lines.
func csv(image string, container ...string) string {
	text := `kind: ClusterServiceVersion
spec:
  install:
    spec:
      deployments:
      - name: op
        spec:
          template:
            spec:
              containers:
              - name: manager
                image: ` + image + "\n"
	for _, line := range container {
		text += strings.Repeat(" ", 16) + line + "\n"
	}
	return text
}

func withSamples(csv, samples string) string {
	return csv + fmt.Sprintf("metadata:\n  annotations:\n    alm-examples: '%s'\n", samples)
}

func testBundle(pkg, version string) Bundle {
	c := config.Defaults()
	c.Destination.Repository, c.Files.BaseURL = "m.test/olm", "http://files.test"
	return Bundle{Config: c, Package: pkg, Name: pkg + ".v" + version, Version: version}
}

// mirrored simulates the stages between Scan and Rewrite: upstream has all but what is named "gone".
func mirrored(s Bundle, needs *Needs) *model.Bundle {
	b := &model.Bundle{Findings: needs.Findings}
	for _, need := range needs.Images {
		if !strings.Contains(need.Image.Path, "gone") {
			b.References = append(b.References, model.Reference{
				Source: need.Image, Kind: need.Kind, Unpinned: need.Unpinned, Uses: need.Uses,
				Path: s.Config.Layout().ImagePath(need.Image), Tag: need.Image.ImpliedTag(), Digest: digest,
			})
		}
	}
	for _, need := range needs.Files {
		b.Downloads = append(b.Downloads, model.Download{File: model.File{URL: need.URL, Name: path.Base(need.URL), SHA256: "f00"}, Kind: need.Kind, Uses: need.Uses})
	}
	return b
}

type result struct {
	t      *testing.T
	needs  *Needs
	bundle *model.Bundle
	files  map[string][]byte
}

func asBytes(texts map[string]string) map[string][]byte {
	files := map[string][]byte{}
	for path, text := range texts {
		files[path] = []byte(text)
	}
	return files
}

func run(t *testing.T, s Bundle, texts map[string]string, adjust ...func(*model.Bundle)) result {
	t.Helper()
	files := asBytes(texts)
	needs, err := s.Scan(t.Context(), files, nil)
	if err != nil {
		t.Fatal(err)
	}
	b := mirrored(s, needs)
	for _, change := range adjust {
		change(b)
	}
	out, err := s.Rewrite(t.Context(), files, b)
	if err != nil {
		t.Fatal(err)
	}
	return result{t, needs, b, out}
}

func runCSV(t *testing.T, s Bundle, text string, adjust ...func(*model.Bundle)) result {
	t.Helper()
	return run(t, s, map[string]string{csvPath: text}, adjust...)
}

// contains checks for substrings of a file, in which D stands for the digest.
func (r result) contains(path string, substrings ...string) {
	r.t.Helper()
	text := strings.ReplaceAll(string(r.files[path]), digest, "D")
	for _, substring := range substrings {
		if !strings.Contains(text, substring) {
			r.t.Errorf("%s lacks %q:\n%s", path, substring, text)
		}
	}
}

// reports checks that the findings are these and no more, each given by a part of "kind file field value why".
func (r result) reports(parts ...string) {
	r.t.Helper()
	var got []string
	for _, f := range r.bundle.Findings {
		got = append(got, fmt.Sprint(f.Kind, " ", f.File, " ", f.Field, " ", f.Value, " ", f.Why))
		if f.Bundle == "" || f.Next == "" {
			r.t.Errorf("%+v lacks its bundle or its next step", f)
		}
	}
	if !slices.EqualFunc(got, parts, strings.Contains) {
		r.t.Errorf("findings:\n%s\nwant %q", strings.Join(got, "\n"), parts)
	}
}

// needsImages checks all needs, as "kind image", with "unpinned" after those that are.
func (r result) needsImages(want ...string) {
	r.t.Helper()
	var got []string
	for _, need := range r.needs.Images {
		line := fmt.Sprint(need.Kind, " ", strings.ReplaceAll(need.Image.String(), digest, "D"))
		if need.Unpinned {
			line += " unpinned"
		}
		got = append(got, line)
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("needs:\n%s\nwant %q", strings.Join(got, "\n"), want)
	}
}

// env is the value of a variable in the operator's container.
func (r result) env(name string) string {
	r.t.Helper()
	file, err := splice.Parse(r.t.Context(), r.files[csvPath])
	if err != nil || !scan.IsCSV(file.Docs[0]) {
		r.t.Fatal("no CSV: ", err)
	}
	return strings.ReplaceAll(splice.Text(findEnv(operatorContainer(file.Docs[0], "").node, name), "value"), digest, "D")
}
