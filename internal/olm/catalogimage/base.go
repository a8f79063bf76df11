// Package catalogimage takes a catalog image apart, and builds a new one from its opm and new configs.
package catalogimage

import (
	"regexp"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
)

const (
	labelPrefix  = "operators.operatorframework.io."
	configsLabel = labelPrefix + "index.configs.v1"
	sqliteLabel  = labelPrefix + "index.database.v1"

	defaultConfigs = "configs"
	defaultCache   = "tmp/cache"
)

// Base is a catalog image without its configs, its cache, and all that changes from build to build.
type Base struct {
	MediaType  types.MediaType // of the manifest or the index
	ConfigsDir string          // with no leading slash
	Platforms  []Platform
}

// Platform is one platform's part of a Base.
type Platform struct {
	Platform v1.Platform
	Config   v1.Config
	Layers   []oci.Layer
}

// DataOnly is the Base of a catalog that the cluster's own opm serves.
func DataOnly() Base {
	return Base{MediaType: types.OCIManifestSchema1, ConfigsDir: defaultConfigs, Platforms: []Platform{{
		Platform: v1.Platform{OS: "linux", Architecture: "amd64"},
		Config:   v1.Config{Labels: map[string]string{configsLabel: "/" + defaultConfigs}},
	}}}
}

// Serves says whether the image has a command of its own.
func (b Base) Serves() bool {
	return slices.ContainsFunc(b.Platforms, func(p Platform) bool {
		return len(p.Config.Entrypoint)+len(p.Config.Cmd) > 0 && len(p.Layers) > 0
	})
}

// stableConfig keeps what makes the image run. Other labels hold build dates and
// commits, which would change our digest whenever any upstream package did.
func stableConfig(from v1.Config, configsDir string) v1.Config {
	config := v1.Config{User: from.User, Env: from.Env, WorkingDir: from.WorkingDir, ExposedPorts: from.ExposedPorts,
		Healthcheck: from.Healthcheck, StopSignal: from.StopSignal, Labels: map[string]string{}}
	config.Entrypoint, _ = cutCache(from.Entrypoint)
	config.Cmd, _ = cutCache(from.Cmd)
	for key, value := range from.Labels {
		if strings.HasPrefix(key, labelPrefix) {
			config.Labels[key] = value
		}
	}
	config.Labels[configsLabel] = "/" + configsDir
	return config
}

// cacheFlag matches within one argument too, for a command in shell form.
var cacheFlag = regexp.MustCompile(`(?:^|\s+)--cache-(?:dir(?:=|\s+)(\S+)|enforce-integrity(?:=\S+)?)`)

// cutCache takes opm's cache flags out of a command. With them, opm exits when the configs do not match the cache.
func cutCache(command []string) (rest, cacheDirs []string) {
	for n := 0; n < len(command); n++ {
		arg := command[n]
		if arg == "--cache-dir" && n+1 < len(command) {
			n++
			arg += "=" + command[n]
		}
		matches := cacheFlag.FindAllStringSubmatch(arg, -1)
		for _, match := range matches {
			if match[1] != "" {
				cacheDirs = append(cacheDirs, strings.Trim(match[1], `"'`))
			}
		}
		arg = cacheFlag.ReplaceAllString(arg, "")
		if arg != "" || matches == nil {
			rest = append(rest, arg)
		}
	}
	return rest, cacheDirs
}

var plainName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,99}$`)

// DirName is a file name for a package, whose own name is untrusted.
func DirName(pkg string) string {
	if plainName.MatchString(pkg) {
		return pkg
	}
	return "_" + ref.Hex(ref.Digest([]byte(pkg)))[:16]
}
