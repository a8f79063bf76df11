package config

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Checks are the parts of validation that belong to packages which import this one.
type Checks struct {
	Versions func(string) error
	Recipe   func(*Config, Package) error

	// A command that contacts only one side does not need the other's settings.
	UpstreamOnly, MirrorOnly bool
}

type validator struct {
	*Config
	problems []error
}

func (v *validator) fail(path, format string, args ...any) {
	v.problems = append(v.problems, v.origin.errorf(path, format, args...))
}

func (v *validator) check(path string, err error) {
	if err != nil {
		v.fail(path, "%w", err)
	}
}

// Validate reports every invalid value at once. It reads no file, since a stage may lack another stage's files.
func (c *Config) Validate(checks Checks) error { return c.ValidateEach(c.Split(), checks) }

func (c *Config) problems(checks Checks) []error {
	c.normalize()
	v := &validator{Config: c}
	if c.Source.Catalog == "" && !checks.MirrorOnly {
		v.fail("source.catalog", "is required; specify a catalog image or a directory")
	}
	if c.Source.Catalog == NoSource && (len(c.Images.Extra) == 0 || len(c.Packages) > 0) {
		v.fail("source.catalog", "none mirrors only images.extra, which goes with the first catalog; list some images there, and no packages")
	}
	if hasCredentials.MatchString(c.Source.Catalog) {
		v.fail("source.catalog", "contains credentials; remove them, and use docker login")
	}
	if source, err := ref.Parse(c.Source.Catalog); err == nil && !checks.MirrorOnly {
		v.check("source.catalog", checkPort(source.Host))
	}
	v.check("versions", checks.Versions(c.Versions))
	oneOf(v, "onMissing", c.OnMissing, Fail, Hold, Skip)
	v.images()
	v.block()
	v.trust()
	v.network()
	if !checks.UpstreamOnly {
		v.destination()
		v.sign()
		v.cluster()
	}
	v.packages(checks)
	return v.problems
}

// normalize replaces empty values with the defaults, and trims spaces and trailing slashes.
func (c *Config) normalize() {
	defaults := Defaults()
	for value, fallback := range map[*string]string{
		&c.Source.Catalog: "", &c.Destination.Repository: "", &c.Destination.PullAs: "", &c.Destination.Catalog: defaults.Destination.Catalog,
		&c.Versions: defaults.Versions, &c.Files.BaseURL: defaults.Files.BaseURL,
		&c.Cluster.Namespace: defaults.Cluster.Namespace, &c.Cluster.Domain: defaults.Cluster.Domain,
	} {
		*value = cmp.Or(strings.TrimRightFunc(strings.TrimSpace(*value), func(r rune) bool { return r == '/' || unicode.IsSpace(r) }), fallback)
	}
	c.OnMissing = cmp.Or(keyword(c.OnMissing), defaults.OnMissing)
	c.Images.Pin = cmp.Or(keyword(c.Images.Pin), defaults.Images.Pin)
	for n := range c.Packages {
		c.Packages[n].Name = strings.TrimSpace(c.Packages[n].Name)
		c.Packages[n].Pin = keyword(c.Packages[n].Pin)
		c.Packages[n].Admission = keyword(c.Packages[n].Admission)
	}
	for n, name := range c.ExcludePackages {
		c.ExcludePackages[n] = strings.TrimSpace(name)
	}
	// People paste NO_PROXY's value as one item.
	for _, list := range []*[]string{&c.Network.NoProxy, &c.Cluster.Proxy.NoProxy} {
		*list = strings.Fields(strings.ReplaceAll(strings.Join(*list, ","), ",", " "))
	}
}

func keyword[T ~string](value T) T { return T(strings.ToLower(strings.TrimSpace(string(value)))) }

func oneOf[T ~string](v *validator, path string, value T, allowed ...T) {
	if !slices.Contains(allowed, value) {
		v.fail(path, "%q is not one of %v", value, allowed)
	}
}

// sorted ranges over a map by key, so that errors come in a fixed order.
func sorted[V any](m map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}

func (v *validator) destination() {
	d := v.Destination
	if d.Repository == "" {
		v.fail("destination.repository", "is required; specify the registry and a path in it, such as registry.example.com/olm")
		return
	}
	repository, err := parseMirror(d.Repository)
	v.check("destination.repository", err)
	if err != nil {
		return
	}
	_, pullAsErr := parseMirror(cmp.Or(d.PullAs, d.Repository))
	v.check("destination.pullAs", pullAsErr)
	path, _ := v.CatalogName()
	if image, err := ref.Parse(repository.String() + "/" + d.Catalog); err != nil || image.Digest != "" || strings.Contains(strings.Split(path, "/")[0], ".") && strings.Contains(path, "/") {
		v.fail("destination.catalog", "%q must be a name and a tag below the repository, such as catalog:latest", d.Catalog)
	} else if path == ref.FilesPath || strings.HasPrefix(path, "bundles/") || ref.IsReservedTag(image.Tag) {
		v.fail("destination.catalog", "%q is reserved by recatalog; choose another name", d.Catalog)
	} else if _, err := ref.Parse(v.PulledCatalog().String()); pullAsErr == nil {
		v.check("destination.pullAs", err)
	}
	if source, err := ref.Parse(v.Source.Catalog); err == nil && source.Tagged(source.ImpliedTag()) == v.Catalog() {
		v.fail("source.catalog", "is the destination's own catalog; specify the upstream one")
	}
	switch isHub := repository.Host == ref.DockerHub; {
	case isHub && repository.Depth() > 1:
		v.fail("destination.repository", "Docker Hub has no repositories below NAMESPACE/NAME; use docker.io/NAMESPACE, with maxDepth: 2")
	case isHub && (d.MaxDepth == 0 || d.MaxDepth > 2):
		v.fail("destination.maxDepth", "Docker Hub has no repositories below NAMESPACE/NAME; set it to 2")
	}
	if minimum := repository.Depth() + strings.Count(path, "/") + 1; d.MaxDepth != 0 && d.MaxDepth < minimum {
		v.fail("destination.maxDepth", "%d is too small: the catalog's own path has %d segments; raise it, or shorten the path", d.MaxDepth, minimum)
	}
}

// parseMirror reads a name of the mirror, below which images must fit.
func parseMirror(text string) (ref.Prefix, error) {
	prefix, err := ref.ParsePrefix(text)
	if err != nil {
		return prefix, err
	}
	if len(prefix.Path) > ref.MaxMirrorPath {
		return prefix, fmt.Errorf("its path leaves no room for the names of images; shorten it to %d characters", ref.MaxMirrorPath)
	}
	return prefix, checkPort(prefix.Host)
}

func checkPort(host string) error {
	port := (&url.URL{Host: host}).Port()
	if number, err := strconv.ParseUint(port, 10, 16); port != "" && (err != nil || number == 0) {
		return fmt.Errorf("%s is not a port; use one from 1 to 65535", port)
	}
	return nil
}

func (v *validator) sign() {
	switch s := v.Sign; {
	case s.Disabled && s.Key != "":
		v.fail("sign", "has both a key and disabled: true; keep one")
	case !s.Disabled && s.Key == "" && len(s.PublicKeys) == 0:
		v.fail("sign", "is required; set sign.key to a key from cosign generate-key-pair, or sign.disabled to true")
	case strings.Contains(s.Key, "PRIVATE KEY"):
		v.fail("sign.key", "contains the private key itself; put the key in a file, and specify its path")
	}
}

var (
	checksum = regexp.MustCompile(`^[0-9a-f]{64}$`)
	platform = regexp.MustCompile(`^[a-z0-9]+/[a-z0-9]+(/[a-z0-9.]+)?$`)
	hostPort = regexp.MustCompile(`^([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]+)?$`)
)

func (v *validator) match(path, value string, pattern *regexp.Regexp, wanted string) {
	if !pattern.MatchString(value) {
		v.fail(path, "%q is not %s", value, wanted)
	}
}

func (v *validator) name(path, value string, problems func(string) []string) {
	if value != "" && len(problems(value)) > 0 {
		v.fail(path, "%q is not a valid Kubernetes name; use lower-case letters, digits and dashes", value)
	}
}

func (v *validator) packages(checks Checks) {
	if _, written := v.origin.lines[v.origin.locate("packages")]; written && len(v.Packages) == 0 {
		v.fail("packages", "is empty; list some packages, or remove the key to mirror every package")
	}
	seen := map[string]bool{}
	for n, pkg := range v.Packages {
		at := fmt.Sprintf("packages[%d]", n)
		switch {
		case pkg.Name == "":
			v.fail(at, "has no name")
		case seen[pkg.Name]:
			v.fail(at, "%s is listed twice; merge the entries", pkg.Name)
		case v.Excludes(pkg.Name):
			v.fail("excludePackages", "lists %s, which packages or --package selects; remove it from one of them", pkg.Name)
		}
		seen[pkg.Name] = true
		if pkg.Versions != "" {
			v.check(at+".versions", checks.Versions(pkg.Versions))
		}
		hasRange := func(channel Channel) bool { return channel.Versions != "" }
		if len(pkg.Bundles) > 0 && (pkg.Versions != "" || slices.ContainsFunc(pkg.Channels, hasRange)) {
			v.fail(at+".bundles", "takes the place of the package's and its channels' versions; keep one of them")
		}
		v.channels(at, pkg, checks)
		v.upgradeFrom(at, pkg)
		if pkg.Pin != "" {
			oneOf(v, at+".pin", pkg.Pin, PinDeclared, PinAll, PinNone)
		}
		if pkg.Admission != "" {
			oneOf(v, at+".admission", pkg.Admission, AdmitPods, AdmitWorkloads)
		}
		v.name(at+".namespace", pkg.Namespace, validation.IsDNS1123Label)
		v.subscription(at+".subscription", pkg.Subscription)
		for i := range pkg.Files {
			v.file(fmt.Sprintf("%s.files[%d]", at, i), &pkg.Files[i])
		}
		if len(v.problems) == 0 && !checks.UpstreamOnly {
			v.check(at, checks.Recipe(v.Config, pkg))
		}
	}
}

func (v *validator) channels(at string, pkg Package, checks Checks) {
	for n, channel := range pkg.Channels {
		at := fmt.Sprintf("%s.channels[%d]", at, n)
		if channel.Name == "" {
			v.fail(at, "has no name")
		}
		if channel.Versions != "" {
			v.check(at+".versions", checks.Versions(channel.Versions))
		}
	}
	isDefault := func(channel Channel) bool { return channel.Name == pkg.DefaultChannel }
	if pkg.DefaultChannel != "" && len(pkg.Channels) > 0 && !slices.ContainsFunc(pkg.Channels, isDefault) {
		v.fail(at+".defaultChannel", "%s is not among the package's channels; add it there, or choose one of them", pkg.DefaultChannel)
	}
}

var hasCredentials = regexp.MustCompile(`^([a-z]+://)?[^/@]+:[^/@]*@[^/]+/`)

var urlSecret = regexp.MustCompile(`(?i)^[a-z]+://[^/]*@|[?&][\w.-]*(token|sig|key|secret|password|auth|credential|jwt)[\w.-]*=`)

// CheckNoSecret refuses a download's URL that holds a secret. The error does not repeat the URL.
func CheckNoSecret(fileURL string) error {
	if urlSecret.MatchString(fileURL) {
		return errors.New("the URL holds credentials or a signature, which would be stored in the lock file; use a URL without them")
	}
	return nil
}

func (v *validator) file(at string, file *File) {
	switch err := CheckNoSecret(file.URL); {
	case err != nil:
		v.check(at+".url", err)
	case !strings.HasPrefix(file.URL, "https://") && !strings.HasPrefix(file.URL, "http://"):
		v.fail(at+".url", "%q is not an http or https URL", file.URL)
	}
	file.SHA256 = strings.ToLower(ref.Hex(strings.TrimSpace(file.SHA256)))
	if file.SHA256 != "" {
		v.match(at+".sha256", file.SHA256, checksum, "64 hex digits, as sha256sum prints them")
	}
}

func (v *validator) patterns(key string, patterns []string) {
	for n, pattern := range patterns {
		at := fmt.Sprintf("%s[%d]", key, n)
		if expression, isRegexp := cutSlashes(pattern); isRegexp {
			_, err := regexp.Compile(expression)
			v.check(at, err)
		} else if _, err := ref.Parse(strings.TrimSuffix(pattern, "/")); err != nil && !strings.Contains(pattern, "*") && !isHost(strings.TrimSuffix(pattern, "/")) {
			v.fail(at, "%q is not a reference, a repository, a prefix or a pattern with *", pattern)
		} else if key == "block.images" && ref.IsDigest(strings.TrimSpace(pattern)) { // it parses as the tag of an image named sha256
			v.fail(at, `a digest needs its repository before it, or "*@" for any`)
		}
	}
}

func (v *validator) images() {
	oneOf(v, "images.pin", v.Images.Pin, PinDeclared, PinAll, PinNone)
	for n, image := range v.Images.Extra {
		_, err := ref.Parse(image)
		v.check(fmt.Sprintf("images.extra[%d]", n), err)
	}
	v.patterns("images.ignore", v.Images.Ignore)
	for n, text := range v.Images.Platforms {
		v.match(fmt.Sprintf("images.platforms[%d]", n), text, platform, "a platform, such as linux/amd64")
	}
	for n, rule := range v.Images.Substitute {
		for key, text := range sorted(map[string]string{"from": rule.From, "to": rule.To}) {
			if _, ok := parseScope(text); !ok {
				v.fail(fmt.Sprintf("images.substitute[%d].%s", n, key), "%q is not a reference, a repository or a prefix", text)
			}
		}
	}
	if base, _ := url.Parse(v.Files.BaseURL); !isBaseURL(v.Files.BaseURL) {
		v.fail("files.baseURL", "must be an http or https URL without credentials or a query")
	} else {
		v.check("files.baseURL", checkPort(base.Host))
	}
}

func (v *validator) network() {
	n := v.Network
	v.pullThrough()
	for key, hosts := range sorted(map[string][]string{"plainHTTP": n.PlainHTTP, "allowHosts": n.AllowHosts}) {
		for i, host := range hosts {
			v.match(fmt.Sprintf("network.%s[%d]", key, i), host, hostPort, "a host or host:port")
		}
	}
	if n.Concurrency < 1 || n.Concurrency > 256 {
		v.fail("network.concurrency", "must be from 1 to 256")
	}
	if n.Retries < 0 || n.Retries > 100 {
		v.fail("network.retries", "must be from 0 to 100")
	}
}

func (v *validator) cluster() {
	c := v.Cluster
	if c.Name != "" && len(validation.IsDNS1035Label(c.Name)) > 0 { // OLM gives a Service this name
		v.fail("cluster.name", "%q is not a valid Service name; use at most 63 lower-case letters, digits and dashes, starting with a letter", c.Name)
	}
	v.subscription("cluster.subscription", c.Subscription)
	if c.Subscription.fields().StartingCSV != "" {
		v.fail("cluster.subscription.startingCSV", "names one package's version; move it to that package's subscription")
	}
	v.name("cluster.namespace", c.Namespace, validation.IsDNS1123Label)
	v.name("cluster.domain", c.Domain, validation.IsDNS1123Subdomain)
	v.name("cluster.pullSecret", c.PullSecret, validation.IsDNS1123Subdomain)
	for n, namespace := range c.Proxy.Namespaces {
		v.name(fmt.Sprintf("cluster.proxy.namespaces[%d]", n), namespace, validation.IsDNS1123Label)
	}
	for key, address := range sorted(map[string]string{"http": c.Proxy.HTTP, "https": c.Proxy.HTTPS}) {
		if parsed, err := url.Parse(address); address != "" && (err != nil || parsed.Host == "" || strings.ContainsAny(address, "#?")) {
			v.fail("cluster.proxy."+key, "must be a URL such as http://proxy.example.com:3128, with any password percent-encoded")
		}
	}
}
