package recipe

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// maxValues bounds what one entry expands to, since samples are untrusted.
const maxValues = 64

// escaped replaces a literal "${" until all placeholders are read.
const escaped = "\x00"

// embeddedTag stands for the version in the operator's image, which is known only once that is inspected.
const embeddedTag = "__embedded__"

// cutEmbedded says whether an image came of ${embedded}, and is then its repository.
func cutEmbedded(image ref.Image) (ref.Image, bool) {
	if image.Tag == embeddedTag {
		return image.Tagged(""), true
	}
	return image, false
}

var (
	// These are filled in from the bundle, and may be nested in the others.
	bundlePlaceholder = regexp.MustCompile(`\$\{(version|earlier|operator|sample|embedded)((?: [^${}]*)?)\}`)
	anyPlaceholder    = regexp.MustCompile(`\$\{(\w*)([^${}]*)\}`)
	// A sample's value must not be able to add a placeholder, a flag or JSON.
	sampleValue = regexp.MustCompile(`^\w[\w.+/:@-]{0,255}$`)
)

// expand fills in what the bundle knows, giving one text for each combination of values.
func (b Bundle) expand(text string) ([]string, error) {
	if strings.Contains(text, escaped) {
		return nil, errors.New("it holds a NUL character")
	}
	text = strings.ReplaceAll(text, "$${", escaped)
	texts := []string{""}
	at := 0
	for _, match := range bundlePlaceholder.FindAllStringSubmatchIndex(text, -1) {
		values, err := b.values(text[match[2]:match[3]], strings.Fields(text[match[4]:match[5]]))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", text[match[0]:match[1]], err)
		}
		if len(texts)*len(values) > maxValues {
			return nil, fmt.Errorf("it expands to more than %d values", maxValues)
		}
		var longer []string
		for _, start := range texts {
			for _, value := range values {
				longer = append(longer, start+text[at:match[0]]+value)
			}
		}
		texts = longer
		at = match[1]
	}
	for n := range texts {
		texts[n] += text[at:]
	}
	return texts, nil
}

func (b Bundle) values(name string, args []string) ([]string, error) {
	switch {
	case name == "version" && len(args) == 0:
		return []string{b.Version}, nil
	case name == "operator" && len(args) == 0:
		if b.Operator.Path == "" {
			return nil, nil
		}
		return []string{b.Operator.Name()}, nil
	case name == "sample" && len(args) == 2:
		values := slices.DeleteFunc(b.Sample(args[0], args[1]), func(value string) bool { return !sampleValue.MatchString(value) })
		slices.Sort(values)
		return slices.Compact(values), nil
	case name == "sample":
		return nil, errors.New("it takes a kind and a field, as in ${sample Kibana spec.version}")
	case name == "embedded":
		image, err := ref.Parse(strings.Join(args, " "))
		if err != nil || image != image.Tagged("") {
			return nil, errors.New("it takes a repository with no tag, as in ${embedded quay.io/acme/agent}")
		}
		return []string{image.Tagged(embeddedTag).String()}, nil
	case name == "earlier":
		minors, err := strconv.ParseUint(strings.Join(args, " "), 10, 4)
		if err != nil {
			return nil, errors.New("it takes a number of minor versions up to 15, as in ${earlier 3}")
		}
		return earlier(b.Version, minors), nil
	}
	return nil, errors.New("it takes no arguments")
}

// earlier lists the likely releases before a version: its own minor's, and the first two of each minor before.
func earlier(version string, minors uint64) (versions []string) {
	const patches = 8
	v, _ := semver.ParseTolerant(version) // the zero version has none before it
	for back := uint64(1); back <= min(v.Patch, patches); back++ {
		versions = append(versions, fmt.Sprintf("%d.%d.%d", v.Major, v.Minor, v.Patch-back))
	}
	for back := uint64(1); back <= min(v.Minor, minors); back++ {
		versions = append(versions, fmt.Sprintf("%d.%d.1", v.Major, v.Minor-back), fmt.Sprintf("%d.%d.0", v.Major, v.Minor-back))
	}
	return versions
}

// Form is what a Part becomes.
type Form string

// The forms. All but Literal are the names of placeholders.
const (
	Literal    Form = ""
	Image      Form = "image"      // the image's full reference in the mirror
	Repository Form = "repository" // that name without tag or digest
	Tag        Form = "tag"        // its tag alone
	File       Form = "file"       // the download's new URL
	Prefix     Form = "prefix"     // where the images below an upstream prefix are in the mirror
)

// Part is a piece of a setting's value.
type Part struct {
	Form     Form
	Text     string     // the literal, or the placeholder's argument
	Image    ref.Image  // for Image, Repository and Tag
	Embedded bool       // Image is a repository, whose version is the one in the operator's image
	Upstream ref.Prefix // for Prefix
}

// split reads the placeholders that name something in the mirror.
func split(text string) (parts []Part, err error) {
	literal := func(s string) error {
		if strings.Contains(s, "${") {
			return errors.New("a ${ is not closed, or holds a placeholder that is not allowed there; write $${ for a literal ${")
		}
		parts = append(parts, Part{Text: strings.ReplaceAll(s, escaped, "${")})
		return nil
	}
	at := 0
	for _, match := range anyPlaceholder.FindAllStringSubmatchIndex(text, -1) {
		part, err := readPart(Form(text[match[2]:match[3]]), strings.TrimSpace(text[match[4]:match[5]]))
		if err != nil {
			return nil, fmt.Errorf("${%s}: %w", part.Form, err) // the argument may hold a password
		}
		if err := literal(text[at:match[0]]); err != nil {
			return nil, err
		}
		parts = append(parts, part)
		at = match[1]
	}
	err = literal(text[at:])
	return parts, err
}

func readPart(form Form, arg string) (part Part, err error) {
	part = Part{Form: form, Text: arg}
	switch form {
	case Image, Repository, Tag:
		part.Image, err = ref.Parse(arg)
		if err == nil && form != Image && (part.Image.Tag == "" || part.Image.Digest != "") {
			err = errors.New("give the image with the tag that the operator will ask for, and no digest")
		}
		part.Image, part.Embedded = cutEmbedded(part.Image)
		if part.Embedded {
			part.Text = part.Image.Name()
		}
		return part, err
	case File:
		return part, checkURL(arg)
	case Prefix:
		part.Upstream, err = ref.ParsePrefix(arg)
		return part, err
	}
	known := []string{"version", "earlier", "operator", "sample", "embedded", string(Image), string(Repository), string(Tag), string(File), string(Prefix)}
	return part, fmt.Errorf("no such placeholder; the nearest is ${%s}", fault.Nearest(string(form), known))
}

func checkURL(text string) error {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return errors.New("it is not an http or https URL")
	}
	return config.CheckNoSecret(text)
}
