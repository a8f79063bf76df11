// Package inspect finds the images that an operator's own image names: in its Go programs, YAML,
// Helm charts, Ansible roles, jars and ENV. It runs nothing, and makes no request.
package inspect

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/parallel"
)

// Rules is the version of the inspection. It goes up when an image could give another result.
const Rules = 2

// Limits. An image that is over one is reported as not read in full.
const (
	maxImageBytes   = 32 << 30 // unpacked
	maxLayerBytes   = 8 << 30  // unpacked, with the archives in it
	maxLayerEntries = 1 << 20
	maxProgram      = 1 << 30  // a program or a jar, which goes to disk
	maxNested       = 64 << 20 // a jar in a jar, which stays in memory
	maxNesting      = 3
	maxText         = 16 << 20
	maxKept         = 32 << 20 // of templates and variables, until the last layer is read
	maxCandidates   = 300
	maxVersions     = 100
	maxPatterns     = 8
)

// A shared layer is read once, if what it holds is small enough to remember.
const (
	maxCachedLayer = 1 << 20
	maxCached      = 64 << 20
)

// Inspector inspects the images of one run. It is safe for concurrent use.
type Inspector struct {
	scratch string
	slots   chan struct{}
	layers  parallel.Once[string, *layer]
	cached  atomic.Int64
}

// New takes a directory for the files under inspection, of which there are at most four.
func New(scratch string) *Inspector {
	return &Inspector{scratch: scratch, slots: make(chan struct{}, min(4, runtime.GOMAXPROCS(0)))}
}

// Image is one platform of an image.
type Image struct {
	Config v1.Config
	Layers []oci.Descriptor
	// Read hands a layer to use, and returns what that returns.
	Read func(layer oci.Descriptor, use func(io.Reader) error) error
}

// Inspect fails only if a layer cannot be had, or this machine fails. A flaw of the image is the Inspection's Problem.
func (i *Inspector) Inspect(ctx context.Context, image Image) (model.Inspection, error) {
	result := model.Inspection{Rules: Rules}
	if len(image.Layers) > oci.MaxLayers {
		result.Problem = fmt.Sprintf("it has more than the limit of %d layers", oci.MaxLayers)
		return result, nil
	}
	var files []*file
	var unpacked int64
	for _, blob := range image.Layers {
		if blob.IsForeign() {
			continue
		}
		l, err := i.layer(ctx, image, blob)
		if err != nil {
			return result, err
		}
		files = append(slices.DeleteFunc(files, l.hides), l.files...)
		unpacked += l.unpacked
		result.Problem = cmp.Or(result.Problem, l.problem)
		if unpacked > maxImageBytes || sizeOf(files) > 2*maxKept {
			result.Problem = fmt.Sprintf("it unpacks to more than the limit of %d GiB, or holds more than %d MiB of templates", maxImageBytes>>30, 2*maxKept>>20)
			break
		}
	}
	err := i.inTurn(ctx, func() error {
		summarize(ctx, &result, image.Config, files)
		return ctx.Err()
	})
	return result, err
}

func (i *Inspector) inTurn(ctx context.Context, work func() error) error {
	select {
	case i.slots <- struct{}{}:
		defer func() { <-i.slots }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (i *Inspector) layer(ctx context.Context, image Image, blob oci.Descriptor) (*layer, error) {
	var own *layer
	read := func() error {
		return image.Read(blob, func(r io.Reader) error {
			return i.inTurn(ctx, func() (err error) {
				own, err = readLayer(ctx, r, i.scratch)
				return err
			})
		})
	}
	isFirst := false
	shared, err := i.layers.Do(ctx, blob.Digest, func() (*layer, error) {
		isFirst = true
		if err := read(); err != nil {
			return nil, err
		}
		if size := own.size(); size <= maxCachedLayer && i.cached.Add(int64(size)) <= maxCached {
			return own, nil
		}
		return nil, nil
	})
	if shared == nil && !isFirst { // another image's failure may be that of its own repository
		err = read()
	}
	return cmp.Or(shared, own), err
}

// summarize puts together what the image's files and its config hold.
func summarize(ctx context.Context, result *model.Inspection, config v1.Config, files []*file) {
	env := map[string]string{}
	for _, variable := range config.Env[:min(len(config.Env), 1000)] {
		if name, value, _ := strings.Cut(variable, "="); len(variable) <= 16<<10 {
			env[name] = value
		}
	}
	result.Entrypoint, result.Cmd = commandNames(config.Entrypoint), commandNames(config.Cmd)
	result.Programs = programNames(files, env)
	candidates := inEnv(ctx, env)
	for _, c := range candidates {
		if result.Env == nil {
			result.Env = map[string]string{}
		}
		result.Env[c.Variable] = env[c.Variable]
	}
	delete(result.Env, "")
	linked := EnvVersions(env)
	var documents []document
	for _, f := range files {
		candidates, documents = append(candidates, f.candidates...), append(documents, f.documents...)
		linked, result.Versions = append(linked, f.linked...), append(result.Versions, f.versions...)
		result.Patterns = highestFirst(append(result.Patterns, f.patterns...), maxPatterns)
	}
	projects := newProjects(ctx, documents, env)
	for _, d := range documents {
		if len(candidates) < 100*maxCandidates {
			candidates = append(candidates, projects.search(ctx, d, env)...)
		} else {
			result.Problem = errTooMany.Error()
		}
	}
	result.IsDeclarative = projects.isOperator(len(config.Entrypoint)+len(config.Cmd) > 0)
	result.Linked, result.Versions = highestFirst(linked, maxVersions), highestFirst(result.Versions, maxVersions)
	result.Candidates = merge(candidates)
	if len(result.Candidates) > maxCandidates {
		result.Candidates = result.Candidates[:maxCandidates]
		result.Problem = cmp.Or(result.Problem, errTooMany.Error())
	}
}

var errTooMany = fmt.Errorf("it names more than the limit of %d images", maxCandidates)

// isFallback says whether a name means latest, which code keeps for builds that set no version.
func isFallback(c model.Candidate) bool {
	return c.Form == model.WholeName && (isBare(c.Image) || c.Image.Tag == "latest" && strings.HasPrefix(c.Field, inProgram))
}

// merge lists each candidate once, the surest first, and drops those that another makes complete.
func merge(all []model.Candidate) []model.Candidate {
	type key struct {
		name, pattern, variable string
		form                    model.CandidateForm
	}
	merged, isTagged, isWhole := map[key]*model.Candidate{}, map[string]bool{}, map[string]bool{}
	for _, c := range all {
		k := key{c.Image.String(), c.Pattern, c.Variable, c.Form}
		if c.Form == model.NamePart {
			k.name = c.Text
		}
		isWhole[c.Image.Name()] = isWhole[c.Image.Name()] || c.Form == model.WholeName && !isFallback(c)
		isTagged[c.Image.Name()] = isTagged[c.Image.Name()] || c.Pattern != "" || c.Form == model.WholeName && !isFallback(c)
		if first := merged[k]; first != nil {
			first.Weak, first.Guessed = first.Weak && c.Weak, first.Guessed && c.Guessed
			first.Tags, first.Override = highestFirst(slices.Concat(first.Tags, c.Tags), maxVersions), cmp.Or(first.Override, c.Override)
		} else {
			merged[k] = &c
		}
	}
	var list []model.Candidate
	for c := range maps.Values(merged) {
		isOpen := c.Form == model.RepositoryName && len(c.Tags) == 0 && c.Pattern == "" && isWhole[c.Image.Name()]
		isLatest := isFallback(*c) && isTagged[c.Image.Name()]
		if c.Variable != "" || !isOpen && !isLatest {
			list = append(list, *c)
		}
	}
	order := func(c model.Candidate) string {
		return fmt.Sprint(c.Weak, c.Variable == "", c.Image, " ", c.Form, c.Pattern, c.Variable, c.Text)
	}
	slices.SortFunc(list, func(a, b model.Candidate) int { return strings.Compare(order(a), order(b)) })
	return list
}
