package registry

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/recatalog/recatalog/internal/oci/ref"
)

// authFile is what Docker, Podman or the kubelet reads. Docker's own parser
// refuses forms that the kubelet takes, and the whole file for one bad entry.
type authFile struct {
	Auths       map[string]authEntry
	CredHelpers map[string]string
	CredsStore  string
}

type authEntry struct{ Auth, Username, Password, IdentityToken, RegistryToken string }

func parseAuthFile(data []byte) (file authFile, err error) {
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return authFile{}, err
	}
	var document json.RawMessage
	err = json.NewDecoder(bytes.NewReader(data)).Decode(&document) // as Docker does, it ignores what follows
	if errors.Is(err, io.EOF) {
		return authFile{}, nil
	} else if err != nil {
		return authFile{}, err
	}
	if err := json.Unmarshal(document, &file); err != nil {
		return authFile{}, err
	}
	if file.Auths == nil {
		// A .dockercfg has its entries at the top. A config.json has settings there, which decode to empty entries.
		_ = json.Unmarshal(document, &file.Auths)
	}
	return file, nil
}

func (e authEntry) credentials() (credentials, error) {
	found := credentials{e.Username, e.Password, e.IdentityToken, e.RegistryToken}
	if e.Auth == "" {
		return found, nil
	}
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(e.Auth), "="))
	user, password, ok := strings.Cut(string(decoded), ":")
	if err != nil || !ok {
		return credentials{}, errors.New("auth is not user:password in base64")
	}
	found.user, found.password = user, strings.Trim(password, "\x00")
	return found, nil
}

// helperFor names the helper to ask, if any, and the server to ask it for.
func (f authFile) helperFor(host string, hasEntry bool) (helper, server string) {
	server = host
	if host == ref.DockerHub {
		server = "https://index.docker.io/v1/"
	}
	for _, key := range []string{server, host} {
		if helper, ok := f.CredHelpers[key]; ok { // an empty one exempts the host from the store
			return helper, key
		}
	}
	if hasEntry {
		return "", ""
	}
	return f.CredsStore, server
}

// entryFor picks among the keys with a wildcard, or among those without. The longest path wins, and then the longest host.
func (f authFile) entryFor(repo ref.Image, wildcards bool) (best authEntry, found bool) {
	var bestPath, bestHost int
	for _, text := range slices.Sorted(maps.Keys(f.Auths)) {
		key, entry := parseAuthKey(text), f.Auths[text]
		if entry == (authEntry{}) || key.hasWildcard() != wildcards || !key.coversHost(repo.Host) {
			continue
		}
		fit, covers := key.coversPath(repo.Path)
		if covers && (!found || cmp.Or(fit-bestPath, len(key.host)-bestHost) > 0) {
			best, found, bestPath, bestHost = entry, true, fit, len(key.host)
		}
	}
	return best, found
}

// authKey says where an entry applies.
type authKey struct {
	host, port, path string
	isURL            bool
}

func parseAuthKey(text string) (key authKey) {
	if _, rest, ok := strings.Cut(text, "://"); ok {
		text, key.isURL = rest, true
	}
	address, below, _ := strings.Cut(text, "/")
	key.host, key.port = splitAddress(address)
	key.path = strings.Trim(below, "/")
	return key
}

// splitAddress gives each registry one spelling.
func splitAddress(address string) (host, port string) {
	address = strings.ToLower(address)
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = strings.Trim(address, "[]"), "443"
	}
	if host == "index.docker.io" || host == dockerHubAPI || host == "registry.hub.docker.com" {
		host = ref.DockerHub
	}
	return host, port
}

func (k authKey) hasWildcard() bool { return strings.Contains(k.host, "*") }

// coversHost matches as the kubelet does: a * stays within one label, and the port must be the same.
func (k authKey) coversHost(address string) bool {
	host, port := splitAddress(address)
	return port == k.port && slices.EqualFunc(strings.Split(k.host, "."), strings.Split(host, "."), func(pattern, label string) bool {
		matches, _ := path.Match(pattern, label) // a malformed pattern matches nothing
		return matches
	})
}

// coversPath says whether the key is for a repository, and how much of its path it names.
func (k authKey) coversPath(repository string) (fit int, covers bool) {
	scopes := []string{k.path}
	if version, rest, _ := strings.Cut(k.path, "/"); version == "v1" || version == "v2" { // the API's own path
		scopes = append(scopes, rest)
	}
	for _, scope := range scopes {
		if scope == "" || strings.HasPrefix(repository+"/", scope+"/") {
			return len(scope), true
		}
	}
	// Docker ignores the path of a URL, so such a key is for its whole host, failing any other.
	return -1, k.isURL && !k.hasWildcard()
}
