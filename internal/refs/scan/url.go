package scan

import (
	"net/url"
	"path"
	"strings"

	"github.com/recatalog/recatalog/internal/model"
)

func isURL(s string) bool { return strings.HasPrefix(s, "https://") || strings.HasPrefix(s, "http://") }

// url takes a CRD archive, and reports any other download. Every URL is an
// echo at least, since a package's config may list it.
func (s *scanner) url(span Span, at place, templated bool) {
	parsed, err := url.Parse(span.text())
	if err != nil || parsed.Host == "" {
		return
	}
	file := strings.ToLower(parsed.Path)
	keys := fold(at.parent) + " " + fold(at.key)
	archive := endsWith(file, ".tar.gz", ".tgz", ".tar", ".zip")
	tarball := at.key == "url" && at.parent == "httpSource" && at.grandparent == "crdTarball" ||
		archive && (strings.Contains(path.Base(file), "crd") || strings.Contains(file, "/crds/") || strings.Contains(keys, "crd"))
	download := isDownload(file) || isDownload(parsed.RawQuery) ||
		strings.Contains(keys, "repo") && containsAny(keys+parsed.Host+file, "chart", "helm") && !strings.HasSuffix(file, ".git") && parsed.Host != "github.com"
	site := Site{Form: URL, Span: span}
	switch {
	case templated:
		whole := span.node.Value[span.start:min(len(span.node.Value), span.start+maxShown)]
		if end := strings.IndexAny(whole, " \n\"'"); end >= 0 {
			whole = whole[:end]
		}
		if tarball || isDownload(whole) {
			s.report(model.OtherDownload, whole, "a variable stands for part of the download's URL", "list the whole URL under the package's files, and set the field with env, args or defaults")
		}
		return
	case tarball && at.key != "example":
		site.Kind = model.Found
	case download && !isAbout(at.key) && at.parent != "links" && at.key != "$schema":
		s.report(model.OtherDownload, span.text(), "it looks like a download, but not a CRD archive", "if the operator needs it, list it under the package's files")
	}
	s.add(site)
}

func isDownload(file string) bool {
	return endsWith(file, ".tgz", ".tar", ".zip", ".gz", ".xz", ".bz2", ".zst", ".jar", ".war", ".nar", ".iso", ".img", ".qcow2", ".rpm", ".deb", ".whl",
		".wasm", ".sh", ".json", ".yaml", ".yml")
}
