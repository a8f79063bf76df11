package scan

import (
	"regexp"
	"slices"
	"strings"
)

// normalizeKey makes IMAGE_TAG, imageTag and --image-tag one name.
func normalizeKey(key string) string {
	key = key[max(0, len(key)-maxKey):]
	normal := make([]byte, 0, maxKey)
	for _, c := range []byte(key) {
		if c >= 'a' && c <= 'z' || c >= '0' && c <= '9' {
			normal = append(normal, c)
		} else if c >= 'A' && c <= 'Z' {
			normal = append(normal, c+'a'-'A')
		}
	}
	if string(normal) == key {
		return key
	}
	return string(normal)
}

// maxKey is how much of a key's end is read for hints.
const maxKey = 128

func endsWith(s string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(s, suffix) })
}

func containsAny(s string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(s, word) })
}

// mentionsImage says, without allocating, whether a key has to do with images or registries.
func mentionsImage(key string) bool {
	for at := range min(len(key), maxKey) {
		rest := key[len(key)-1-at:]
		switch rest[0] | 0x20 {
		case 'i':
			if hasPrefixFold(rest, "image") || hasPrefixFold(rest, "img") {
				return true
			}
		case 'r':
			if hasPrefixFold(rest, "repo") || hasPrefixFold(rest, "registry") {
				return true
			}
		}
	}
	return false
}

func hasPrefixFold(s, word string) bool {
	return len(s) >= len(word) && strings.EqualFold(s[:len(word)], word)
}

// endsInWord says whether a key, as written, ends in one of some normalized words, and not just in their letters as
// DATABASE ends in "base". In a key that shows no breaks between words, any ending may be one.
func endsInWord(key string, words ...string) bool {
	key = strings.TrimLeft(key[max(0, len(key)-maxKey):], "-")
	starts := wordStart.FindAllStringIndex(key, -1)
	if len(starts) == 0 {
		return endsWith(normalizeKey(key), words...)
	}
	return slices.Contains(words, normalizeKey(key)) ||
		slices.ContainsFunc(starts, func(match []int) bool { return slices.Contains(words, normalizeKey(key[match[0]+1:])) })
}

// wordStart matches from the character before a word: a separator, or the end of a word in camel case.
var wordStart = regexp.MustCompile(`[-_. ]|[a-z0-9][A-Z]`)

var nonImageWords = []string{"policy", "secret", "secrets", "secretname", "type", "addr", "address", "host", "hosts", "endpoint",
	"pattern", "patterns", "file", "dir", "stream", "streamtag", "urn", "arn", "apiversion", "selector", "namespace", "pullsecrets"}

// namesNonImage says whether a normalized key names something other than an image, whatever else it mentions.
func namesNonImage(key string) bool { return endsWith(key, nonImageWords...) }

// namesImage says whether a key, or the key above it, suggests an image.
func namesImage(key, parent string) bool {
	key = normalizeKey(key)
	if namesNonImage(key) {
		return false
	}
	return containsAny(key, "image", "img") || endsWith(key, "container") || endsWith(normalizeKey(parent), "image", "images")
}
