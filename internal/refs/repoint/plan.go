package repoint

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/refs/recipe"
	"github.com/recatalog/recatalog/internal/refs/scan"
	"github.com/recatalog/recatalog/internal/refs/splice"
)

// open finds a bundle's CSV, and what the recipe and the config give it.
func (b Bundle) open(ctx context.Context, files map[string][]byte, imageEnv []model.Setting) (*manifests, *recipe.Plan, error) {
	m, err := readManifests(ctx, files)
	if err != nil {
		return nil, nil, err
	}
	csv := m.csv
	pkg := b.Config.Package(b.Package)
	operator := operatorContainer(csv, pkg.Container)
	image, _ := ref.Parse(splice.Text(operator.node, "image")) // scan.Find reports an invalid one
	plan, err := recipe.For(b.Config.Images.Pin, pkg, recipe.Bundle{
		Version: b.Version, Operator: image, Container: operator.target, ImageEnv: imageEnv,
		Sample: func(kind, field string) []string { return sampleValues(ctx, csv, kind, field) },
		HasEnv: func(name string) bool {
			env := findEnv(operator.node, name)
			return splice.Text(env, "value") != "" || splice.Get(env, "valueFrom") != nil
		},
	})
	return m, plan, err
}

func sampleValues(ctx context.Context, csv *yaml.Node, kind, field string) (values []string) {
	samples, err := splice.Parse(ctx, []byte(splice.Text(csv, "metadata", "annotations", "alm-examples")))
	if err != nil || len(samples.Docs) == 0 {
		return nil
	}
	for _, sample := range splice.Items(samples.Docs[0]) {
		if splice.Text(sample, "kind") == kind {
			values = append(values, splice.Text(sample, strings.Split(field, ".")...))
		}
	}
	return values
}

// resolve fills in the plan's settings from what the mirror holds.
func (w *rewriter) resolve(plan *recipe.Plan, csv *yaml.Node, pullSecret string) {
	w.pin = plan.Pin
	for _, need := range plan.Images {
		if r := w.images[need.Image]; r != nil {
			w.written[useKey{need.Image, need.Use}] = r.Pinned(w.layout.PullAs).String()
		}
	}
	for _, need := range plan.Files {
		w.written[useKey{use: need.Use}] = w.downloads[need.URL]
	}
	for _, s := range plan.Settings {
		var problem error
		for _, part := range s.Parts {
			text, err := w.part(part)
			s.Value += text
			problem = cmp.Or(problem, err)
			w.written[useKey{part.Image, s.Use(part)}] = text
		}
		if problem != nil {
			w.notSet(s.Setting, problem)
		} else {
			w.add(s.Setting)
			w.parts[s.Setting] = s.Parts
		}
	}
	if pullSecret == "" {
		return
	}
	for _, pod := range scan.Pods(csv) {
		w.add(model.Setting{By: recipe.ByConfig, Kind: recipe.PullSecret, Target: pod.Deployment, Name: "imagePullSecrets", Value: pullSecret})
	}
}

func (w *rewriter) part(part recipe.Part) (string, error) {
	r := w.reference(part.Image)
	switch {
	case part.Embedded:
		return w.embeddedPart(part)
	case part.Form == recipe.Literal:
		return part.Text, nil
	case part.Form == recipe.Prefix:
		return part.MirrorPrefix(w.config)
	case part.Form == recipe.File && w.downloads[part.Text] != "":
		return w.downloads[part.Text], nil
	case r == nil:
		return "", w.notMirrored(part)
	case part.Form == recipe.Image:
		return w.declared(r), nil
	}
	name, err := format(scan.Match{Form: scan.Name, Image: part.Image}, r, w.layout.PullAs, w.pin)
	if err == nil && part.Form == recipe.Tag {
		return r.Tag, nil
	}
	return name, err
}

// reference also finds the bare name that latest stands for.
func (w *rewriter) reference(image ref.Image) *model.Reference {
	if image == image.Tagged("latest") {
		return cmp.Or(w.images[image], w.images[image.Tagged("")])
	}
	return w.images[image]
}

// notMirrored blames upstream only if a finding does: the image may also be ignored, or its registry down.
func (w *rewriter) notMirrored(part recipe.Part) error {
	notFound := func(f model.Finding) bool { return f.Kind == model.NotFound && f.Value == part.Image.String() }
	if slices.ContainsFunc(w.bundle.Findings, notFound) {
		return fmt.Errorf("%s was not found upstream", part.Text)
	}
	return fmt.Errorf("%s was not mirrored", part.Text)
}

// declared is how a container would name r.
func (w *rewriter) declared(r *model.Reference) string {
	return formatFull(scan.Match{Form: scan.Full, Kind: model.Declared, Image: r.Source}, r, w.layout.PullAs, w.pin).String()
}

// add also files a setting by its kind, since there is a pull secret for each of any number of deployments.
func (w *rewriter) add(s model.Setting) {
	w.settings = append(w.settings, s)
	switch s.Kind {
	case recipe.Default:
		w.defaults = append(w.defaults, s)
	case recipe.PullSecret:
		w.pullSecrets[s.Target] = s
	}
}

// reuseSettings takes the settings that Rewrite applied.
func (w *rewriter) reuseSettings(settings []model.Setting) {
	for _, s := range settings {
		w.add(s)
		if s.Kind == recipe.Pin {
			w.pin = config.Pin(s.Value)
		}
	}
}

// appliedSettings returns the settings that were applied, and reports the others.
func (w *rewriter) appliedSettings() (applied []model.Setting) {
	for _, s := range w.settings {
		switch err, tried := w.outcomes[s]; {
		case s.Kind == recipe.Pin || tried && err == nil:
			applied = append(applied, s)
		case tried:
			w.notSet(s, err)
		case s.Kind == recipe.Default:
			w.notSet(s, fmt.Errorf("the bundle holds no CRD %s", s.Target))
		default:
			w.notSet(s, fmt.Errorf("the CSV has no container %q", s.Target))
		}
	}
	return applied
}

func (w *rewriter) notSet(s model.Setting, why error) {
	w.findings = append(w.findings, model.Finding{
		Kind: model.Warning, File: s.By, Field: s.Kind + " " + s.Name, Why: fmt.Sprintf("%s was not set, because %v", s.Name, why),
		Next: "correct or override it in the package's entry in the config", Offline: model.Redirect,
	})
}

// apply applies the settings that belong in a document.
func (w *rewriter) apply(ctx context.Context, file *splice.File, doc *yaml.Node) {
	switch {
	case len(w.settings) == 0:
	case scan.IsCSV(doc):
		w.applyToPods(file, doc)
	case splice.Text(doc, "kind") == crdKind:
		for _, s := range w.defaults {
			if s.Target == splice.Text(doc, "metadata", "name") {
				w.outcomes[s] = w.setDefault(ctx, file, doc, s)
			}
		}
	}
}
