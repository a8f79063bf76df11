package registry

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Keychain finds credentials in the auth files of Docker, Podman and the kubelet,
// and in their credential helpers. It reads all the files, so that none hides another.
type Keychain struct {
	sources []*authSource
	netrc   string // its path; only for downloads

	mu sync.Mutex // helpers run one at a time
}

// authSource is a file, or a variable that holds one.
type authSource struct {
	name string
	read func() ([]byte, error)

	// Docker works on when one of these is broken, so a user may not know that it is.
	optional bool
	warned   bool
}

// NewKeychain looks where the environment points, then in the usual places.
func NewKeychain(getenv func(string) string) *Keychain {
	k := &Keychain{netrc: getenv("NETRC")}
	if k.netrc == "" && getenv("HOME") != "" {
		k.netrc = filepath.Join(getenv("HOME"), ".netrc")
	}
	add := func(dir string, rest ...string) {
		if dir != "" {
			path := filepath.Join(append([]string{dir}, rest...)...)
			k.sources = append(k.sources, &authSource{name: "the auth file " + path,
				read: func() ([]byte, error) { return os.ReadFile(path) }, optional: len(rest) == 1 && rest[0] == legacyFile})
		}
	}
	add(getenv("REGISTRY_AUTH_FILE"))
	k.sources = append(k.sources, &authSource{name: "DOCKER_AUTH_CONFIG",
		read: func() ([]byte, error) { return []byte(getenv("DOCKER_AUTH_CONFIG")), nil }, optional: true})
	add(getenv("DOCKER_CONFIG"), "config.json")
	add(getenv("DOCKER_CONFIG"), ".dockerconfigjson") // a pull Secret, mounted as it is
	if getenv("DOCKER_CONFIG") == "" {
		add(getenv("HOME"), ".docker", "config.json")
	}
	add(getenv("XDG_RUNTIME_DIR"), "containers", "auth.json")
	add(getenv("XDG_CONFIG_HOME"), "containers", "auth.json")
	add(getenv("HOME"), ".config", "containers", "auth.json")
	add(getenv("DOCKER_CONFIG"), legacyFile)
	if getenv("DOCKER_CONFIG") == "" {
		add(getenv("HOME"), legacyFile)
	}
	return k
}

// legacyFile is Docker's old auth file, and the key of a Secret of the type kubernetes.io/dockercfg.
const legacyFile = ".dockercfg"

type credentials struct{ user, password, identityToken, registryToken string }

func (c credentials) isSet() bool { return c != credentials{} }

// lookup reads the files again each time, since mounted Secrets and helpers' tokens change during a long run.
func (k *Keychain) lookup(ctx context.Context, repo ref.Image) (credentials, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	// A wildcard is the last resort, so that it never hides a host's own login in a later file.
	for _, wildcards := range []bool{false, true} {
		for _, source := range k.sources {
			found, err := source.find(ctx, repo, wildcards)
			switch {
			case err != nil && source.optional:
				source.warnOnce(ctx, err)
			case err != nil || found.isSet():
				return found, err
			}
		}
	}
	return credentials{}, nil
}

func (s *authSource) warnOnce(ctx context.Context, err error) {
	if !s.warned {
		logging.From(ctx).Warn("ignoring credentials: " + fault.New("", nil, err).String())
	}
	s.warned = true
}

const logInAgain = "write it again with docker login or podman login"

// find takes the entry that fits the repository best, unless a helper serves its host.
func (s *authSource) find(ctx context.Context, repo ref.Image, wildcards bool) (credentials, error) {
	data, err := s.read()
	if errors.Is(err, fs.ErrNotExist) {
		return credentials{}, nil
	} else if err != nil {
		return credentials{}, fault.Advise(err, "make the auth file readable")
	}
	file, err := parseAuthFile(data)
	if err != nil { // its text may quote the file
		return credentials{}, fault.Advise(fmt.Errorf("%s is malformed", s.name), logInAgain)
	}
	entry, hasEntry := file.entryFor(repo, wildcards)
	if helper, server := file.helperFor(repo.Host, hasEntry); helper != "" && !wildcards {
		found, err := askHelper(ctx, helper, server)
		if err != nil {
			return credentials{}, fault.Advise(fmt.Errorf("the credential helper that %s names for %s failed: %w", s.name, repo.Host, err),
				"install or fix the helper, or remove it from that file")
		}
		return found, nil
	}
	found, err := entry.credentials()
	if err != nil {
		return credentials{}, fault.Advise(fmt.Errorf("%s is malformed: in its entry for %s, %w", s.name, repo.Host, err), logInAgain)
	}
	return found, nil
}
