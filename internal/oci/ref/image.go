// Package ref names images: upstream as bundles write them, and in the mirror.
package ref

import (
	"errors"
	"fmt"
	"strings"

	"github.com/distribution/reference"

	_ "crypto/sha256" // reference accepts only digests whose hash is linked in
)

// DockerHub is the one form of Docker Hub's host that an Image holds.
const DockerHub = "docker.io"

// Image is a normalised image reference. It keeps a tag and a digest side by
// side, and invents neither.
type Image struct {
	Host   string
	Path   string
	Tag    string
	Digest string
}

// Parse reads any form that a container runtime takes, with or without a
// scheme. Success does not show that s is an image: "true" parses too.
func Parse(s string) (Image, error) {
	_, bare := CutScheme(strings.TrimSpace(s))
	// A host with no dot or port keeps its capitals, since only they make it a host.
	if host, rest, ok := strings.Cut(bare, "/"); ok && strings.ContainsAny(host, ".:") {
		bare = strings.ToLower(host) + "/" + rest
	}
	for _, alias := range []string{"registry-1.docker.io/", "registry.hub.docker.com/"} {
		if rest, ok := strings.CutPrefix(bare, alias); ok {
			bare = DockerHub + "/" + rest
		}
	}
	named, err := reference.ParseNormalizedNamed(strings.Clone(bare)) // s may be part of a large document
	if err != nil {
		return Image{}, fmt.Errorf("%q is not an image reference: %w", s, err)
	}
	image := Image{Host: reference.Domain(named), Path: reference.Path(named)}
	if image.Host == "" {
		return Image{}, fmt.Errorf("%q is not an image reference: its host is not a valid DNS name", s)
	}
	if tagged, ok := named.(reference.Tagged); ok {
		image.Tag = tagged.Tag()
	}
	if digested, ok := named.(reference.Digested); ok {
		image.Digest = digested.Digest().String()
		if !strings.HasPrefix(image.Digest, "sha256:") {
			return Image{}, fmt.Errorf("%q is not an image reference: only sha256 digests are supported", s)
		}
	}
	return image, nil
}

// CutScheme splits "oci://" or "docker://" off the front of a reference.
func CutScheme(s string) (scheme, rest string) {
	for _, scheme := range []string{"oci://", "docker://"} {
		if rest, ok := strings.CutPrefix(s, scheme); ok {
			return scheme, rest
		}
	}
	return "", s
}

// HasPullLimit says whether the image's registry allows only so many GETs of manifests in some hours.
func (i Image) HasPullLimit() bool { return i.Host == DockerHub }

// Name is the repository: host and path.
func (i Image) Name() string { return i.Host + "/" + i.Path }

// String is the whole reference.
func (i Image) String() string {
	s := i.Name()
	if i.Tag != "" {
		s += ":" + i.Tag
	}
	if i.Digest != "" {
		s += "@" + i.Digest
	}
	return s
}

// Identifier is what a runtime asks the registry for.
func (i Image) Identifier() string {
	if i.Digest != "" {
		return i.Digest
	}
	return i.ImpliedTag()
}

// ImpliedTag is the tag, which is "latest" for a bare name and empty for a digest alone.
func (i Image) ImpliedTag() string {
	if i.Tag == "" && i.Digest == "" {
		return "latest"
	}
	return i.Tag
}

// Exact names the image as a runtime asks for it: by its digest, or else by its tag.
func (i Image) Exact() Image {
	if i.Digest != "" {
		return i.At(i.Digest)
	}
	return i.Tagged(i.ImpliedTag())
}

// At names one digest of the same repository.
func (i Image) At(digest string) Image { return Image{Host: i.Host, Path: i.Path, Digest: digest} }

// Tagged names one tag of the same repository.
func (i Image) Tagged(tag string) Image { return Image{Host: i.Host, Path: i.Path, Tag: tag} }

// MarshalText stores an Image as its reference.
func (i Image) MarshalText() ([]byte, error) {
	if i == (Image{}) {
		return nil, nil
	}
	return []byte(i.String()), nil
}

// UnmarshalText reads what MarshalText wrote.
func (i *Image) UnmarshalText(text []byte) (err error) {
	if len(text) == 0 {
		*i = Image{}
		return nil
	}
	*i, err = Parse(string(text))
	return err
}

// Prefix is a registry host with an optional path, under which repositories lie.
type Prefix struct {
	Host string
	Path string
}

// ParsePrefix reads "host[:port][/path]". The host must be explicit.
func ParsePrefix(s string) (Prefix, error) {
	if strings.Contains(s, "://") {
		return Prefix{}, errors.New("leave the scheme off")
	}
	s = strings.TrimSuffix(s, "/")
	host, path, _ := strings.Cut(s, "/")
	if !strings.ContainsAny(host, ".:") && host != "localhost" {
		return Prefix{}, errors.New("it must start with a registry host, such as registry.example.com")
	}
	example, err := Parse(s + "/a/b")
	if err != nil {
		return Prefix{}, errors.New("it must be host[:port][/path] in lower case, with no tag or digest")
	}
	return Prefix{Host: example.Host, Path: path}, nil
}

func (p Prefix) String() string { return strings.TrimSuffix(p.Host+"/"+p.Path, "/") }

// MarshalText stores a Prefix as it is written.
func (p Prefix) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (p *Prefix) UnmarshalText(text []byte) (err error) {
	if len(text) == 0 {
		*p = Prefix{}
		return nil
	}
	*p, err = ParsePrefix(string(text))
	return err
}

// Join names the repository at path below p.
func (p Prefix) Join(path string) Image {
	return Image{Host: p.Host, Path: strings.TrimPrefix(p.Path+"/"+path, "/")}
}

// Depth counts the parts of p's path.
func (p Prefix) Depth() int {
	if p.Path == "" {
		return 0
	}
	return strings.Count(p.Path, "/") + 1
}
