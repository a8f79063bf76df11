package scan

import (
	"net/url"
	"path"
	"strings"

	"github.com/recatalog/recatalog/internal/model"
)

func isURL(s string) bool { return strings.HasPrefix(s, "https://") || strings.HasPrefix(s, "http://") }

// url matches a CRD archive, and reports any other download. Every URL is a
// weak match at least, since a package's config may list it.
func (s *scanner) url(span Span, at scope, templated bool) {
	parsed, err := url.Parse(span.text())
	if err != nil || parsed.Host == "" {
		return
	}
	file := strings.ToLower(parsed.Path)
	keys := normalizeKey(at.parent) + " " + normalizeKey(at.key)
	archive := endsWith(file, ".tar.gz", ".tgz", ".tar", ".zip")
	tarball := at.key == "url" && at.parent == "httpSource" && at.grandparent == "crdTarball" ||
		archive && (strings.Contains(path.Base(file), "crd") || strings.Contains(file, "/crds/") || strings.Contains(keys, "crd"))
	download := isDownload(file) || isDownload(parsed.RawQuery) ||
		strings.Contains(keys, "repo") && containsAny(keys+parsed.Host+file, "chart", "helm") && !strings.HasSuffix(file, ".git") && parsed.Host != "github.com"
	match := Match{Form: URL, Span: span}
	switch {
	case templated:
		rawURL := span.node.Value[span.start:min(len(span.node.Value), span.start+maxShown)]
		if end := strings.IndexAny(rawURL, " \n\"'"); end >= 0 {
			rawURL = rawURL[:end]
		}
		if tarball || isDownload(rawURL) {
			s.report(model.OtherDownload, rawURL, "part of the URL is a variable, so it was not rewritten", "list the full URL under the package's files, and set the field with env, args or defaults")
		}
		return
	case tarball && at.key != "example":
		match.Kind = model.Found
	case download && !isInformational(at.key) && at.parent != "links" && at.key != "$schema":
		s.report(model.OtherDownload, span.text(), "it looks like a download, but not a CRD archive, so it was not mirrored", "if the operator needs it, list it under the package's files")
	}
	s.add(match)
}

func isDownload(file string) bool {
	return endsWith(file, ".tgz", ".tar", ".zip", ".gz", ".xz", ".bz2", ".zst", ".jar", ".war", ".nar", ".iso", ".img", ".qcow2", ".rpm", ".deb", ".whl",
		".wasm", ".sh", ".json", ".yaml", ".yml")
}
