package inspect

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/refs/scan"
)

// name is a string of a program that has the form of an image's name, or of a part of one.
type name struct {
	model.Candidate
	// standsAlone means that its form is enough. Any other needs something near it that speaks of images.
	standsAlone bool
}

// isWord is false for a sentence, so that no help text is searched.
func isWord(text []byte) bool {
	return len(text) > 0 && len(text) < 400 && !bytes.ContainsFunc(text, func(c rune) bool {
		isAlphanumeric := c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9'
		return !isAlphanumeric && !strings.ContainsRune("-_./:@%=+[]\x01", c)
	})
}

func isBare(image ref.Image) bool { return image.Tag == "" && image.Digest == "" }

var (
	verb = regexp.MustCompile(`%(\[\d\])?[svd]`)
	// A name whose registry is a gap, as in %s/acme/agent:%s.
	gapFirst = regexp.MustCompile(`^%s/[a-z0-9][a-z0-9._/-]+[:@](v?%s|v?\d+\.\d.*)$`)
	// Hosts that examples, or the cluster itself, use.
	notUpstream = regexp.MustCompile(`(^|\.)(example\.(com|org|net)|example|invalid|localhost|svc|cluster\.local)(:\d+)?$|^127\.`)
	mediaType   = regexp.MustCompile(`^(application|audio|font|image|multipart|text|video|linux)/`)
	smallNumber = regexp.MustCompile(`^v?\d\d?$`)
)

// isUpstream rules out the names that samples and templates use in place of a real one.
func isUpstream(image ref.Image) bool {
	first, _, _ := strings.Cut(image.Path, "/")
	return image.Host != "" && !notUpstream.MatchString(image.Host) && first != "example" && image.Path != "library/controller"
}

// parseName reads a word. A gap in it is written as a verb of fmt, or is its end.
func parseName(word string) (n name, ok bool) {
	if flag, value, isFlag := strings.Cut(word, "="); isFlag {
		n.Override, word = flag, value
	}
	n.Text = word
	if !strings.ContainsAny(word, "/:.") || strings.HasPrefix(word, "github.com/") {
		n.Form, n.Weak, n.standsAlone = model.RepositoryName, true, true
		n.Image, _ = ref.Parse("busybox")
		return n, word == "busybox"
	}
	if strings.Contains(word, "%") {
		word = verb.ReplaceAllString(word, "%s")
	}
	if _, tag, _ := cutTag(word); strings.HasSuffix(word, ":") || strings.HasSuffix(word, "@") || tag == "v" || strings.HasSuffix(tag, "-") {
		word += "%s"
	}
	repository, tag, separator := cutTag(word)
	isPrefix := strings.HasSuffix(word, "/") || !strings.Contains(word, "/")
	if (strings.Contains(repository, "%s") || isPrefix) && scan.IsRegistry(word) || gapFirst.MatchString(word) {
		host, _, _ := strings.Cut(word, "/")
		// Docker Hub's names are in any code that handles references.
		n.Form, n.standsAlone = model.NamePart, word[0] != '%' && !strings.HasSuffix(strings.TrimSuffix(word, "/"), ref.DockerHub) && word != "docker.io/library/"
		return n, !notUpstream.MatchString(host)
	}
	if !strings.Contains(word, "/") && tag == "" || strings.ToLower(repository) != repository {
		return n, false
	}
	n.Form = model.WholeName
	if strings.Contains(tag, "%s") {
		n.Form, n.Pattern, word = model.RepositoryName, strings.TrimPrefix(separator+tag, ":"), repository
	}
	w, isImage := scan.ParseWord(word)
	if !isImage || !isUpstream(w.Image) || mediaType.MatchString(word) {
		return n, false
	}
	n.Image = w.Image
	if isBare(w.Image) {
		n.Form = model.RepositoryName
	}
	isVersioned := w.IsVersionTag || w.Image.Digest != "" || smallNumber.MatchString(w.Image.Tag)
	isDeep := strings.Contains(w.Image.Path, "/") // the key of a label or an annotation is not
	n.standsAlone = w.OnRegistry || isVersioned || n.Pattern != "" && (isDeep || !w.HasHost)
	n.Weak = !w.OnRegistry && (!w.HasHost || !w.IsVersionTag && w.Image.Digest == "")
	return n, w.HasHost && (n.standsAlone || isDeep) || !w.HasHost && strings.Count(w.Image.Path, "/") == 1 // Docker Hub has no deeper names
}

// cutTag splits a name before its tag, or else its digest.
func cutTag(word string) (repository, tag, separator string) {
	last := strings.LastIndexByte(word, '/') + 1
	at := strings.IndexAny(word[last:], ":@")
	if at < 0 {
		return word, "", ""
	}
	return word[:last+at], word[last+at+1:], word[last+at : last+at+1]
}
