package registry

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	dockerconfig "github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	"github.com/docker/cli/cli/config/types"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Keychain finds credentials in Docker's and Podman's auth files and their
// credential helpers. It reads all the files, so that none hides another.
type Keychain struct {
	files []string

	mu sync.Mutex // helpers run one at a time
}

// NewKeychain looks where the environment points, then in the usual places.
func NewKeychain(getenv func(string) string) *Keychain {
	k := &Keychain{}
	add := func(dir string, rest ...string) {
		if dir != "" {
			k.files = append(k.files, filepath.Join(append([]string{dir}, rest...)...))
		}
	}
	add(getenv("REGISTRY_AUTH_FILE"))
	add(getenv("DOCKER_CONFIG"), "config.json")
	add(getenv("DOCKER_CONFIG"), ".dockerconfigjson") // a pull Secret, mounted as it is
	if getenv("DOCKER_CONFIG") == "" {
		add(getenv("HOME"), ".docker", "config.json")
	}
	add(getenv("XDG_RUNTIME_DIR"), "containers", "auth.json")
	add(getenv("XDG_CONFIG_HOME"), "containers", "auth.json")
	add(getenv("HOME"), ".config", "containers", "auth.json")
	return k
}

type credentials struct{ user, password, identityToken, registryToken string }

func (c credentials) isSet() bool { return c != credentials{} }

// lookup reads the files again each time, since mounted Secrets and helpers' tokens change during a long run.
func (k *Keychain) lookup(ctx context.Context, repo ref.Image) (credentials, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, path := range k.files {
		file, err := readAuthFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return credentials{}, err
		}
		found, err := find(ctx, file, repo)
		if err != nil {
			return credentials{}, fault.Advise(fmt.Errorf("the credential helper that %s names for %s failed: %w", path, repo.Host, err),
				"install or fix the helper, or remove it from that file")
		}
		if found.isSet() {
			return found, nil
		}
	}
	return credentials{}, nil
}

func readAuthFile(path string) (*configfile.ConfigFile, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fault.Advise(err, "make the auth file readable")
	}
	defer f.Close()
	file, err := dockerconfig.LoadFromReader(f)
	if err != nil { // its text may quote the file
		return nil, fault.Advise(fmt.Errorf("the auth file %s is malformed", path), "write it again with docker login or podman login")
	}
	return file, nil
}

// find takes the longest entry that covers the repository, as Podman does, unless a helper serves its host.
func find(ctx context.Context, file *configfile.ConfigFile, repo ref.Image) (credentials, error) {
	server := repo.Host
	if server == ref.DockerHub {
		server = "https://index.docker.io/v1/"
	}
	for _, key := range []string{server, repo.Host} {
		if helper := file.CredentialHelpers[key]; helper != "" {
			return askHelper(ctx, helper, key)
		}
	}
	var best types.AuthConfig
	bestKey, bestScope := "", ""
	for key, auth := range file.AuthConfigs {
		scope := authScope(key)
		covers := repo.Name() == scope || strings.HasPrefix(repo.Name(), scope+"/")
		usable := auth.Username != "" || auth.IdentityToken != "" || auth.RegistryToken != ""
		if covers && usable && (len(scope) > len(bestScope) || scope == bestScope && key < bestKey) {
			best, bestKey, bestScope = auth, key, scope
		}
	}
	if bestKey == "" && file.CredentialsStore != "" {
		return askHelper(ctx, file.CredentialsStore, server)
	}
	return credentials{best.Username, best.Password, best.IdentityToken, best.RegistryToken}, nil
}

// authScope normalises an auth file's key. One with a scheme is Docker's old form, whose path means nothing.
func authScope(key string) string {
	_, rest, hasScheme := strings.Cut(key, "://")
	if hasScheme {
		key, _, _ = strings.Cut(rest, "/")
	}
	host, path, _ := strings.Cut(key, "/")
	if host == "index.docker.io" || host == dockerHubAPI {
		host = ref.DockerHub
	}
	return strings.TrimSuffix(strings.ToLower(host)+"/"+path, "/")
}
