package ref

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"regexp"
	"strings"
)

// Digest is the sha256 digest of data.
func Digest(data []byte) string {
	h := sha256.New()
	h.Write(data)
	return DigestOf(h)
}

// DigestOf is the digest of what has been written to a SHA-256 hash.
func DigestOf(h hash.Hash) string { return "sha256:" + hex.EncodeToString(h.Sum(nil)) }

// Hex is a digest without its algorithm.
func Hex(digest string) string { return strings.TrimPrefix(digest, "sha256:") }

var digestPattern = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// IsDigest says whether s is a well-formed sha256 digest, and so safe in a path or URL.
func IsDigest(s string) bool { return digestPattern.MatchString(s) }
