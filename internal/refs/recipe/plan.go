package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Who asks for a setting. A built-in recipe is "recipe NAME".
const (
	ByConfig = "config"
	ByImage  = "image" // it overrides the ENV of an operator's image
)

// The kinds of model.Setting.
const (
	Env        = "env"
	Arg        = "arg"
	Default    = "default"
	Pin        = "pin"
	PullSecret = "pullSecret"
)

// Bundle is what placeholders and conditions may ask about a bundle.
type Bundle struct {
	Version   string
	Operator  ref.Image                         // the image of the operator's container; zero if it is invalid
	Container string                            // the container that env and args are for
	Sample    func(kind, field string) []string // a field's values in the samples of a kind
	HasEnv    func(name string) bool            // whether the operator's container sets a variable
	ImageEnv  []model.Setting                   // from ImageEnv
}

// Plan is all that one bundle gets beyond what it names itself.
type Plan struct {
	Images   []ImageNeed
	Embedded []ImageNeed // the repositories whose version is to come from the operator's image
	Files    []FileNeed
	Settings []Setting
	Pin      config.Pin
	Findings []model.Finding

	// What Place needs of the built-in recipe.
	builtin         string // "recipe NAME"
	warnings        []warning
	operator        ref.Image
	builtinPrefixes []prefixUse
	withoutBuiltin  *Plan // nil unless there are some
}

// ImageNeed is an image that a list or a setting names.
type ImageNeed struct {
	Image    ref.Image
	Kind     model.Kind
	Unpinned bool
	Use      model.Use
}

// FileNeed is a download that a list or a setting names.
type FileNeed struct {
	config.File
	Kind model.Kind
	Use  model.Use
}

// Setting is a model.Setting whose Value is filled in once the mirror's content is known.
type Setting struct {
	model.Setting
	Parts []Part
}

// Use is the location of a part of the setting.
func (s Setting) Use(part Part) model.Use {
	return model.Use{File: s.By, Field: s.Kind + " " + s.Name, Before: part.Text}
}

// For combines a package's built-in recipe with its entry in the config, which
// overrides it. pin is images.pin. The Plan is the same for every destination: see Plan.Place.
func For(pin config.Pin, pkg config.Package, b Bundle) (*Plan, error) {
	p := newPlanner(pin, b)
	matching, err := sections(pkg, b.Version)
	if err != nil {
		return nil, err
	}
	p.operator = b.Operator
	p.addBuiltin("recipe "+pkg.Name, matching)
	if len(p.prefixUses) > 0 {
		alone := newPlanner(pin, b)
		alone.add(ByConfig, pkg.Recipe)
		p.withoutBuiltin, p.builtinPrefixes = &alone.Plan, p.prefixUses
	}
	p.add(ByConfig, pkg.Recipe)
	for _, problem := range p.problems {
		p.Findings = append(p.Findings, model.Finding{
			Kind: model.Invalid, File: problem.by, Field: problem.field, Why: "it cannot be applied to this bundle: " + problem.Error(),
			Next: "set the value explicitly in the package's entry in the config",
		})
	}
	p.listNeeds()
	return &p.Plan, nil
}

type planner struct {
	Plan
	bundle     Bundle
	problems   []problem
	prefixUses []prefixUse // even in settings that were overridden
}

type problem struct {
	error
	by, field string
}

func newPlanner(pin config.Pin, b Bundle) *planner {
	p := &planner{Plan: Plan{Pin: cmp.Or(pin, config.PinDeclared)}, bundle: b}
	for _, s := range b.ImageEnv {
		value := s.Value
		s.Value = ""
		p.set(s, value)
	}
	return p
}

// ImageEnv is the setting that overrides a variable of an image's ENV, in whose value each text names an image.
// A text with no digest gets none unless isPinned, since its reader may not expect one.
func ImageEnv(container, name, value string, images map[string]ref.Image, isPinned func(ref.Image) bool) model.Setting {
	pairs := []string{"${", "$${"}
	for _, text := range slices.Backward(slices.Sorted(maps.Keys(images))) { // a text comes before those that it starts with
		image := images[text]
		written, _ := ref.Parse(text)
		tagged := image.Tagged(image.ImpliedTag())
		switch {
		case written != image && image.Digest == "": // its tag is in another variable
			pairs = append(pairs, text, fmt.Sprintf("${repository %s}", tagged))
		case image.Digest != "" || isPinned(image):
			pairs = append(pairs, text, fmt.Sprintf("${image %s}", image))
		case image.Tag == "":
			pairs = append(pairs, text, fmt.Sprintf("${repository %s}", tagged))
		default:
			pairs = append(pairs, text, fmt.Sprintf("${repository %s}:${tag %[1]s}", image))
		}
	}
	return model.Setting{By: ByImage, Kind: Env, Target: container, Name: name, Value: strings.NewReplacer(pairs...).Replace(value)}
}

func (p *planner) addBuiltin(by string, matching []section) {
	p.builtin = by
	for _, s := range matching {
		p.add(by, s.Recipe)
		p.warnings = append(p.warnings, s.Warnings...)
	}
	for _, w := range p.warnings {
		if w.When == operatorHasNoTag && p.bundle.Operator.ImpliedTag() == "" {
			p.Findings = append(p.Findings, p.finding(w))
		}
	}
}

func (p *Plan) finding(w warning) model.Finding {
	return model.Finding{Kind: model.Warning, File: p.builtin, Why: w.Why, Next: w.Next, Offline: w.Offline}
}

func kindOf(by string) model.Kind {
	if by == ByConfig {
		return model.Declared
	}
	return model.FromRecipe
}

func (p *planner) add(by string, r config.Recipe) {
	// A built-in recipe asks for the least that its operator needs, and so never pins less.
	if r.Pin != "" && (by == ByConfig || p.Pin != config.PinAll) {
		p.Pin = r.Pin
		p.put(Setting{model.Setting{By: by, Kind: Pin, Name: Pin}, []Part{{Text: string(r.Pin)}}})
	}
	for _, entry := range r.Images {
		p.each(by, "images", entry, func(text string) error {
			image, err := ref.Parse(text)
			if repository, isEmbedded := cutEmbedded(image); isEmbedded {
				p.Embedded = append(p.Embedded, ImageNeed{Image: repository, Use: model.Use{File: by, Field: "images", Before: repository.Name()}})
			} else if err == nil {
				p.Images = append(p.Images, ImageNeed{image, kindOf(by), image.Digest == "", model.Use{File: by, Field: "images", Before: text}})
			}
			return err
		})
	}
	for _, entry := range r.Files {
		p.each(by, "files", entry.URL, func(text string) error {
			err := checkURL(text)
			if err == nil {
				file := config.File{URL: text, SHA256: strings.ToLower(ref.Hex(entry.SHA256))}
				p.Files = append(p.Files, FileNeed{file, kindOf(by), model.Use{File: by, Field: "files", Before: text}})
			}
			return err
		})
	}
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		// The bundle's own value takes precedence over a built-in recipe's.
		if by == ByConfig || !p.bundle.HasEnv(name) {
			p.set(model.Setting{By: by, Kind: Env, Target: p.bundle.Container, Name: name}, r.Env[name])
		}
	}
	for _, arg := range r.Args {
		flag, _, _ := strings.Cut(arg, "=")
		p.set(model.Setting{By: by, Kind: Arg, Target: p.bundle.Container, Name: flag}, arg)
	}
	for _, d := range r.Defaults {
		p.set(model.Setting{By: by, Kind: Default, Target: d.CRD, Name: d.Field}, d.Value)
	}
}

// each visits every text that a list's entry expands to.
func (p *planner) each(by, field, entry string, visit func(string) error) {
	texts, err := p.bundle.expand(entry)
	for _, text := range texts {
		parts, splitErr := split(text)
		switch {
		case splitErr != nil:
			err = splitErr
		case len(parts) > 1:
			err = errors.New("this list holds upstream names, so it cannot use a placeholder for a name in the mirror")
		default:
			err = cmp.Or(visit(parts[0].Text), err)
		}
	}
	if err != nil {
		p.problems = append(p.problems, problem{err, by, field})
	}
}

func (p *planner) set(setting model.Setting, value string) {
	var parts []Part
	texts, err := p.bundle.expand(value)
	if err == nil && len(texts) != 1 {
		err = fmt.Errorf("it expands to %d values, and a setting takes one", len(texts))
	}
	if err == nil {
		parts, err = split(texts[0])
	}
	if slices.ContainsFunc(parts, func(part Part) bool { return strings.Contains(part.Text, embeddedTag) }) {
		err = errors.New("${embedded} must be all that ${image}, ${repository} or ${tag} holds")
	}
	field := setting.Kind + " " + setting.Name
	if err != nil {
		p.problems = append(p.problems, problem{err, setting.By, field})
		return
	}
	for _, part := range parts {
		if part.Form == Prefix {
			p.prefixUses = append(p.prefixUses, prefixUse{field, part})
		}
	}
	p.put(Setting{setting, parts})
}

// put adds a setting, in place of any earlier one of the same thing.
func (p *planner) put(s Setting) {
	at := slices.IndexFunc(p.Settings, func(was Setting) bool {
		return was.Kind == s.Kind && was.Target == s.Target && strings.TrimLeft(was.Name, "-") == strings.TrimLeft(s.Name, "-")
	})
	if at < 0 {
		p.Settings = append(p.Settings, s)
	} else {
		p.Settings[at] = s
	}
}

// listNeeds runs last, so that nothing is copied for a setting that was overridden.
func (p *planner) listNeeds() {
	for _, s := range p.Settings {
		for _, part := range s.Parts {
			switch {
			case part.Form == Literal || part.Form == Prefix:
			case part.Embedded:
				p.Embedded = append(p.Embedded, ImageNeed{Image: part.Image, Use: s.Use(part)})
			case part.Form == File:
				p.Files = append(p.Files, FileNeed{config.File{URL: part.Text}, kindOf(s.By), s.Use(part)})
			default:
				unpinned := part.Image.Digest == "" && (part.Form != Image || p.Pin == config.PinNone)
				p.Images = append(p.Images, ImageNeed{part.Image, kindOf(s.By), unpinned, s.Use(part)})
			}
		}
	}
}
