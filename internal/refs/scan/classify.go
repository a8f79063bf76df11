package scan

import (
	"regexp"
	"strings"

	"github.com/recatalog/recatalog/internal/oci/ref"
)

// shape is how much a word looks like an image by itself.
type shape int

const (
	noImage   shape = iota
	untagged        // org/name or host/name, like label keys and paths
	oneWord         // name:tag, like host:port and RBAC names
	withPath        // org/name:tag
	qualified       // host/name:tag, or anything with a digest
)

var (
	versionTag = regexp.MustCompile(`^(v?\d+\.\d|latest|stable|v?\d+-[a-z]|alpine)`)
	apiVersion = regexp.MustCompile(`^[^/]+/v\d+((alpha|beta)\d*)?$`)
	hostName   = regexp.MustCompile(`^(localhost(:\d+)?|[\w.-]+:\d+|([\w-]+\.)+[A-Za-z]{2,}|\d+(\.\d+){3})$`)
	// Hosts that name source code, labels and taints, and serve no images.
	otherHost    = regexp.MustCompile(`^(github\.com|gitlab\.com|bitbucket\.org|(.+\.)?kubernetes\.io)$`)
	registryHost = regexp.MustCompile(`^(([\w-]+\.)*(quay\.io|docker\.io|[gi]cr\.io|ghcr\.io|nvcr\.io|azurecr\.io|pkg\.dev|ecr\.aws)|(registry|docker|cr|mcr)\.[\w.-]+\.[a-z]+)(:\d+)?(/|$)`)
)

func isVersion(tag string) bool { return versionTag.MatchString(tag) }

// IsRegistry says whether a name starts with a host that is clearly a registry's.
func IsRegistry(name string) bool { return registryHost.MatchString(name) }

func hasHost(name string) bool {
	host, _, hasPath := strings.Cut(name, "/")
	return hasPath && (strings.ContainsAny(host, ".:") || host == "localhost")
}

// Word is a text that has the form of an image's name.
type Word struct {
	Image        ref.Image
	HasHost      bool
	OnRegistry   bool // the host is clearly a registry's
	HasPath      bool // it is not a single name, as in redis:7
	IsVersionTag bool
}

// ParseWord reads a text that stands alone, with no key to say what it is.
func ParseWord(text string) (Word, bool) {
	image, shape := classify(text)
	_, name := ref.CutScheme(text)
	return Word{image, hasHost(name), IsRegistry(name), strings.Contains(name, "/"), isVersion(image.Tag)}, shape != noImage
}

// classifyKeyed also finds a reference after keys, as in 4.2:quay.io/org/name:tag, and says where it starts.
func classifyKeyed(word string) (ref.Image, shape, int) {
	if image, shape := classify(word); shape != noImage {
		return image, shape, 0
	}
	for at := range min(strings.IndexByte(word, '/'), maxKey) {
		if word[at] != ':' {
			continue
		}
		if image, shape := classify(word[at+1:]); shape == qualified {
			return image, shape, at + 1
		}
	}
	return ref.Image{}, noImage, 0
}

func classify(word string) (ref.Image, shape) {
	scheme, name := ref.CutScheme(word)
	first, _, hasPath := strings.Cut(name, "/")
	if name == "" || len(name) > maxReference || name[0] == '/' || !strings.Contains(name, "@") &&
		(strings.HasPrefix(name, "sha256:") || !hasPath && strings.Count(name, ":") != 1 || apiVersion.MatchString(name)) {
		return ref.Image{}, noImage
	}
	image, err := ref.Parse(name)
	hosted := hasHost(name)
	switch {
	case err != nil, hosted && (!hostName.MatchString(first) || otherHost.MatchString(first)),
		!hosted && image.Host != ref.DockerHub, endsWith(image.Tag, "NoSchedule", "NoExecute"):
		return ref.Image{}, noImage
	case isBare(image):
		return image, untagged
	case image.Digest != "" || hosted || scheme != "":
		return image, qualified
	case hasPath:
		return image, withPath
	}
	// A dotted name is a host before its port, and digits alone are a time or an address.
	if word, _, _ := strings.Cut(name, ":"); word == "localhost" || strings.Contains(word, ".") || strings.Trim(word, "0123456789") == "" {
		return ref.Image{}, noImage
	}
	return image, oneWord
}
