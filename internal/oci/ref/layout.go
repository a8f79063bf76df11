package ref

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
)

// Layout decides where things land in the mirror. Its paths are relative to
// both Repository and PullAs.
type Layout struct {
	Repository Prefix // as we push to it
	PullAs     Prefix // as the cluster names it
	MaxDepth   int    // parts that a whole repository path may have; 0 for any number
}

// maxName is the longest repository name that runtimes accept, host included.
const maxName = 255

// MaxMirrorPath is the longest path of a Repository or a PullAs. Below a longer one, no registry takes even the shortest name that fit makes.
const MaxMirrorPath = maxName - len("/x-0123456789")

var (
	pathPart    = regexp.MustCompile(`^[a-z0-9]+((\.|_|__|-+)[a-z0-9]+)*$`)
	notAlphaNum = regexp.MustCompile(`[^a-z0-9]+`)
)

// ImagePath is where an upstream image lands. The host stays in the path,
// since real images collide without it.
func (l Layout) ImagePath(i Image) string {
	return l.fit(append([]string{HostPath(i.Host)}, strings.Split(i.Path, "/")...))
}

// HostPath is the part of a path that stands for an upstream host.
func HostPath(host string) string { return strings.ReplaceAll(host, ":", "-") }

// BundlePath is where a package's rebuilt bundles land.
func (l Layout) BundlePath(pkg string) string { return l.fit([]string{"bundles", pkg}) }

// The repositories that all catalogs below one Repository share.
const (
	FilesPath = "files" // downloaded files
	RunsPath  = "runs"  // a record of each run that wrote to the mirror
)

// fit makes parts a legal path. Whatever loses information adds a hash of the
// full name, so that two names never share a path.
func (l Layout) fit(parts []string) string {
	full := strings.Join(parts, "/")
	lossy := false
	for n, part := range parts {
		if !pathPart.MatchString(part) {
			parts[n] = strings.Trim("x-"+Dashed(part), "-")
			lossy = true
		}
	}
	if room := l.MaxDepth - l.Repository.Depth(); l.MaxDepth > 0 && len(parts) > room {
		parts = append(parts[:room-1], strings.Join(parts[room-1:], "-"))
		lossy = true
	}
	path := strings.Join(parts, "/")
	room := maxName - 1 - max(len(l.Repository.String()), len(l.PullAs.String()))
	if !lossy && len(path) <= room {
		return path
	}
	sum := sha256.Sum256([]byte(full))
	suffix := "-" + hex.EncodeToString(sum[:5])
	return strings.TrimRight(path[:min(len(path), max(1, room-len(suffix)))], "/._-") + suffix
}

// MaxTag is the length of the longest tag.
const MaxTag = 128

// KeepTag protects a digest from the registry's garbage collector.
func KeepTag(digest string) string { return "d-" + Hex(digest) }

// SignatureTag is where cosign looks for a digest's signatures.
func SignatureTag(digest string) string { return ReferrersTag(digest) + ".sig" }

// ReferrersTag lists a digest's referrers in a registry that has no referrers API.
func ReferrersTag(digest string) string { return "sha256-" + Hex(digest) }

var reservedTag = regexp.MustCompile(`^(d-|sha256-|(lock|published|promoted|rollback)-.*-)[0-9a-f]{64}(\.[a-z]+)?$`)

// IsCatalogTag says whether a text is a tag alone, and free for a catalog.
func IsCatalogTag(tag string) bool {
	image, err := Parse("catalog:" + tag)
	return err == nil && image.Tag == tag && !IsReservedTag(tag)
}

// IsReservedTag says whether the tag has a meaning of its own in the mirror, so that no image may be given it.
func IsReservedTag(tag string) bool { return reservedTag.MatchString(tag) }

// Dashed is a name in lower-case letters and digits, with one dash for whatever lies between them.
func Dashed(name string) string {
	return strings.Trim(notAlphaNum.ReplaceAllString(strings.ToLower(name), "-"), "-")
}
