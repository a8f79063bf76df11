package commands

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/files/preload"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/sandbox"
)

const (
	operandImage = "ghcr.io/app/operand:v1.0.0"
	noCopies     = "images: {copy: false}\nfiles: {copy: false, pullThrough: {'https://github.com/': 'https://CACHE/files/github.com/'}}\n"
	withCopies   = "files: {pullThrough: {'https://github.com/': 'https://CACHE/files/github.com/'}}\n"
	anyHost      = "network: {pullThrough: {'*': CACHE/virtual}, retries: 1}\n"
)

// cacheWorld has a real pull-through cache.
type cacheWorld struct {
	*world
	cache *sandbox.Cache
}

func newCacheWorld(t *testing.T) cacheWorld {
	w := newWorld(t)
	return cacheWorld{w, w.NewCache()}
}

// newCachedApp offers an operator with an operand and a tarball, whose image names embeddedAgent.
func newCachedApp(t *testing.T) cacheWorld {
	w := newCacheWorld(t)
	w.putAnsible(operatorImage, "agent_image: "+embeddedAgent)
	w.putImages(embeddedAgent)
	w.Upstream.PutFile(tarballURL, sandbox.Files{"crds/a.yaml": "one"}.Tarball(t))
	operator := withTarball("1.0.0")
	operator.Related = []string{operandImage}
	w.offerOne(operator)
	return w
}

func (w cacheWorld) expand(text string) string {
	return strings.ReplaceAll(text, "CACHE", w.cache.Host)
}

func (w cacheWorld) configure(overrides string) { w.world.configure(w.expand(overrides)) }

// cached is the virtual repository's name for an upstream tag, with upstream's digest.
func (w cacheWorld) cached(image string) string {
	_, path, _ := strings.Cut(image, "/")
	return fmt.Sprintf("%s/virtual/%s@%s", w.cache.Host, path, w.Upstream.Digest(image))
}

func (w cacheWorld) cachedTarball() string {
	return strings.Replace(tarballURL, "https://", w.expand("https://CACHE/files/"), 1)
}

func (w cacheWorld) askedNoOtherHost() {
	w.t.Helper()
	expect.EqualFor(w.t, "requests at the proxy", w.Proxy.Stats().Log, nil)
}

func TestAllIsCopiedThroughTheRepositoryManagerAlone(t *testing.T) {
	w := newCacheWorld(t)
	w.Upstream.PutFixtures()
	w.world.configure(unsigned)
	w.run().ok()
	direct := w.published()
	w.Mirror.Empty()
	w.Proxy.ResetStats()

	login := sandbox.Credentials{User: "robot", Password: sandbox.Secret + "-cache"}
	w.cache.RequireCredentials(login)
	w.SetCredentials(w.cache.Host, login)
	w.configure(unsigned + anyHost + withCopies)
	w.run("--log-level", "debug").ok("1 file")
	expect.EqualFor(t, "the catalog", w.published(), direct)
	expect.EqualFor(t, "the hosts", decode[struct{ Hosts []string }](t, w.command("plan", "--refresh", "--output", "json").ok().stdout).Hosts, []string{})
	w.command("verify").ok()
	w.askedNoOtherHost()
}

func TestBundlesNameTheCache(t *testing.T) {
	w := newCachedApp(t)
	w.configure(anyHost + noCopies + "cluster: {pullSecret: pull}")
	w.run().ok("3 images, 1 file", "1 package depends on the cache "+w.cache.Host, "no signature", "needs a pull secret", "cannot log in",
		"1 image is pulled by tag alone", "It must also hold any credentials for "+w.cache.Host)
	w.askedNoOtherHost()
	csv := w.Mirror.Bundle("app.v1.0.0").CSV()
	expect.Contains(t, csv, w.cached(operatorImage), w.cached(operandImage), w.cached(embeddedAgent), w.cachedTarball())
	lacks(t, strings.ReplaceAll(csv, "/files/github.com", ""), "quay.io", "ghcr.io", "github.com")
	expect.Contains(t, w.Mirror.Configs(sandbox.Published)["app/catalog.json"], w.cached(operandImage))
	expect.Contains(t, w.output("images.txt"), w.cached(operandImage))
	expect.Contains(t, w.output("report.html"), "Repository manager", "by tag alone")
	expect.Equal(t, w.Mirror.Repositories(), []string{"olm/bundles/app", "olm/catalog", "olm/runs"})
	expect.EqualFor(t, "writes to the cache", w.cache.Stats().Writes, 0)
	expect.EqualFor(t, "requests for the operands' blobs", asked(w.cache.Stats(), "", "operand/blobs")+asked(w.cache.Stats(), "", "agent/blobs"), 0)
	expect.Equal(t, w.report().Packages[0].Caches, []string{w.cache.Host})
	expect.Equal(t, w.findings(model.ByTag), []string{w.expand("CACHE/virtual/acme/agent:1.2")})
	w.command("verify").ok("The cache serves the 3 images and 1 file")

	w.cache.ResetStats()
	w.run().ok("has not changed")
	w.wroteNothing()
	expect.EqualFor(t, "requests for images with no change", asked(w.cache.Stats(), "", "virtual/app"), 0)

	out := t.TempDir()
	w.command("node-config", "--runtime", "containerd", "--out", out).ok()
	for _, host := range []string{"quay.io", "ghcr.io"} {
		expect.Contains(t, sandbox.ReadFiles(t, os.DirFS(out))[host+"/hosts.toml"], w.expand(`[host."https://CACHE/v2/virtual"]`))
	}
	w.command("preload", "--out", out).ok()
	for _, url := range []string{tarballURL, w.cachedTarball()} {
		expect.Equal(t, sandbox.ReadFiles(t, os.DirFS(out))["cache/"+preload.Key(url)+"/crds/a.yaml"], "one")
	}
}

func TestStagesNameTheCacheAsARunDoes(t *testing.T) {
	w := newCachedApp(t)
	w.configure(unsigned + anyHost + noCopies)
	w.run().ok()
	want := w.published()
	w.Mirror.Empty()
	w.workspace = ""
	w.stage("discover").ok("0 to copy")
	w.configure(unsigned + strings.Replace(anyHost, "virtual", "other", 1) + noCopies)
	w.stage("rewrite").exits(1, "another config")
	w.configure(unsigned + anyHost + noCopies)
	for _, stage := range []string{"copy", "rewrite", "sign", "publish"} {
		w.stage(stage).ok()
	}
	expect.Equal(t, w.published(), want)
}

func TestRecipesNameTheCache(t *testing.T) {
	w := newCacheWorld(t)
	w.Upstream.PutFixtures()
	w.configure(unsigned + anyHost + noCopies + `destination: {maxDepth: 3}
packages:
- name: karmada-operator
- {name: keysmith-operator, env: {REGISTRY: "${prefix quay.io/vendor}"}}`)
	w.run().ok()
	w.askedNoOtherHost()
	var all string
	for _, bundle := range w.Mirror.Catalog(sandbox.Published).Bundles {
		for _, text := range w.Mirror.Files(bundle.Image) {
			all += text
		}
	}
	expect.Contains(t, all, w.cachedTarball(), w.expand("CACHE/virtual/karmada/karmada-scheduler"), w.expand("CACHE/virtual/kube-apiserver"), w.expand("CACHE/virtual/vendor"))
	lacks(t, all, w.Mirror.Repository, "recatalog-files")
	w.command("verify").ok()
}

func TestHostWithoutACacheIsStillCopied(t *testing.T) {
	w := newCachedApp(t)
	w.configure(unsigned + "network: {pullThrough: {ghcr.io: CACHE/ghcr.io}}\nimages: {copy: false, platforms: [linux/arm64]}")
	w.run().ok()
	// The cache has no index but upstream's.
	expect.Contains(t, w.Mirror.Bundle("app.v1.0.0").CSV(), w.cache.Host+"/"+operandImage+"@"+w.Upstream.Digest(operandImage),
		w.Mirror.Repository+"/"+operatorImage+"@"+w.Mirror.Digest(operatorImage), "recatalog-files")
	w.mirrors(operandImage, false)
	expect.Equal(t, w.findings(model.Filtered), []string{operatorImage})
	w.command("verify").ok("The cache serves the 2 images and 0 files")
	expect.Equal(t, decode[struct{ Hosts []string }](t, w.command("plan", "--refresh", "--output", "json").ok().stdout).Hosts,
		[]string{sandbox.AuthHost, sandbox.CDNHost, "github.com", "quay.io"})
}

func TestCopyIsTurnedOffAndOnAgain(t *testing.T) {
	w := newCacheWorld(t)
	w.Upstream.PutFile(tarballURL, sandbox.Files{"crds/a.yaml": "one"}.Tarball(t))
	var bundles []sandbox.Bundle
	release := func(version, replaces, settings string) (oldest string) {
		operator := withTarball(version)
		operator.Replaces = replaces
		bundles = append(bundles, w.Upstream.PutOperator(operator))
		w.offer(bundles...)
		w.configure(anyHost + settings)
		w.run().ok()
		w.command("verify").ok()
		expect.Equal(t, w.findings(model.Stranded), nil)
		expect.EqualFor(t, "versions in the history", len(w.report().Packages[0].History), len(bundles))
		return w.Mirror.Bundle(w.bundleNames()[0]).CSV()
	}
	release("1.0.0", "", withCopies)
	served := w.report().Packages[0].Bundles[0].Files[0].After
	csv := release("1.1.0", "1.0.0", noCopies)
	expect.Contains(t, csv, w.cache.Host+"/virtual/app/operator", w.cachedTarball())
	lacks(t, csv, w.Mirror.Repository)
	// A running operator still needs its copies.
	w.mirrors(operatorImage, true)
	expect.Equal(t, status(t, http.MethodGet, w.serve("COSIGN_PASSWORD="+sandbox.KeyPassword)+strings.SplitN(served, ".local", 2)[1]), http.StatusOK)

	csv = release("1.2.0", "1.1.0", withCopies)
	expect.Contains(t, csv, w.Mirror.Repository+"/quay.io/app/operator", served)
	lacks(t, csv, w.cache.Host)
	expect.Equal(t, w.report().Summary.DependOnCache, 0)
}

func TestTurningCopyOffRebuildsAndKeepsWhatUpstreamRemoved(t *testing.T) {
	w := newCachedApp(t)
	w.configure(unsigned)
	w.run().ok()
	operand := w.pinned(operandImage)
	w.Upstream.Delete("ghcr.io/app/operand@" + w.Upstream.Digest(operandImage))
	w.Upstream.PutFile(tarballURL, nil)
	w.configure(unsigned + anyHost + noCopies)
	w.run().ok("1 rebuilt")
	expect.Contains(t, w.Mirror.Bundle("app.v1.0.0").CSV(), w.cached(operatorImage), operand, "recatalog-files")
	expect.Equal(t, w.findings(model.RemovedUpstream), []string{operandImage, tarballURL})
	w.command("verify").ok()
}

func TestVerifyNamesWhatTheCacheNoLongerServes(t *testing.T) {
	w := newCachedApp(t)
	w.configure(unsigned + anyHost + noCopies)
	w.run().ok()
	w.cache.Evict()
	w.command("verify").ok()

	operand := w.Upstream.Digest(operandImage)
	w.cache.Evict()
	w.Upstream.Delete("ghcr.io/app/operand@" + operand)
	w.Upstream.PutImage(embeddedAgent, sandbox.Image{Seed: "moved"})
	w.Upstream.PutFile(tarballURL, sandbox.Files{"crds/a.yaml": "two"}.Tarball(t))
	causes := map[string]string{}
	for _, failure := range w.command("verify", "--output", "json").exits(1).failures() {
		expect.Equal(t, failure.Bundles, []string{"app.v1.0.0"})
		causes[failure.Image] = failure.Cause
	}
	expect.EqualFor(t, "failures", len(causes), 3)
	expect.Contains(t, causes[w.expand("CACHE/virtual/app/operand@")+operand], "the cache no longer serves")
	expect.Contains(t, causes[w.expand("CACHE/virtual/acme/agent:1.2")], "now names "+w.Upstream.Digest(embeddedAgent))
	expect.Contains(t, causes[w.cachedTarball()], "checksum")
	w.command("preload", "--out", t.TempDir()).exits(1, "checksum", "--refresh")

	w.putImages(operandImage)
	w.run("--refresh").ok()
	w.command("verify").ok()
}

func TestImageThatTheCacheLacksFallsUnderOnMissing(t *testing.T) {
	for name, image := range map[string]string{"by tag": "ghcr.io/app/gone:v1", "by digest": "ghcr.io/app/gone@sha256:" + strings.Repeat("a", 64)} {
		t.Run(name, func(t *testing.T) {
			w := newCacheWorld(t)
			broken := w.Upstream.PutBundle(sandbox.Operator{Package: "app", Version: "1.0.0", Image: image}.Files(t))
			w.offer(append(w.Upstream.PutPackage("other", "1.0.0"), broken)...)
			w.configure(unsigned + anyHost + noCopies)
			w.run().exits(1, image, `the entry for "*" in network.pullThrough`)
			w.configure(unsigned + anyHost + noCopies + "onMissing: skip")
			w.run().ok()
			expect.Equal(t, w.bundleNames(), []string{"other.v1.0.0"})
		})
	}
}

func TestAnotherHostsImageInAVirtualRepositoryIsRefused(t *testing.T) {
	w := newCacheWorld(t)
	meant := w.Upstream.PutImage(operandImage, sandbox.Image{})
	w.offerOne(sandbox.Operator{Package: "app", Version: "1.0.0", Related: []string{operandImage, operandImage + "@" + meant}})
	w.configure(unsigned + anyHost + noCopies)
	w.run().ok()

	other := w.Upstream.PutImage("docker.io/app/operand:v1.0.0", sandbox.Image{Seed: "another's"})
	for _, settings := range []string{noCopies, withCopies} {
		w.Mirror.Empty()
		w.configure(unsigned + anyHost + settings)
		w.run().exits(1, operandImage, "serves "+other, "the bundle says that it is "+meant, "give ghcr.io an entry of its own")
		expect.Equal(t, w.published(), "")
	}
	w.configure(unsigned + "network: {pullThrough: {'*': CACHE/virtual, ghcr.io: CACHE/ghcr.io}}\n" + noCopies)
	w.run().ok()
	lacks(t, w.Mirror.Bundle("app.v1.0.0").CSV(), other)
}

func TestTwoHostsWithOnePathAreReported(t *testing.T) {
	w := newCacheWorld(t)
	w.offerOne(sandbox.Operator{Package: "app", Version: "1.0.0", Related: []string{operandImage, "quay.io/app/operand:v1.0.0"}})
	w.configure(unsigned + anyHost + noCopies)
	w.run().ok()
	expect.Equal(t, w.findings(model.Warning), []string{operandImage, "quay.io/app/operand:v1.0.0"})
	expect.Contains(t, w.finding(model.Warning).Why, "ghcr.io and quay.io share the path")
}

func TestCacheThatListsOnlyWhatItHoldsHidesNoImage(t *testing.T) {
	w := newCacheWorld(t)
	images := []string{"ghcr.io/acme/agent:1", "ghcr.io/acme/agent:2", "ghcr.io/acme/agent:3", "ghcr.io/acme/web:4.5.6"}
	w.putImages(images...)
	w.putAnsible(operatorImage, fmt.Sprintf("a_image: %s\nb_image: %s\nc_image: %s\nweb_image: ghcr.io/acme/web\nweb_image_version: 4.5.6", images[0], images[1], images[2]))
	w.offerOne(sandbox.Operator{})
	w.cache.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/tags/list") {
			fmt.Fprint(rw, `{"tags": ["1"]}`)
			return
		}
		next.ServeHTTP(rw, r)
	})
	w.configure(unsigned + anyHost)
	w.run().ok()
	for _, image := range images {
		w.mirrors(image, true)
	}
}

func TestFileThatNeedsALoginIsNotCalledReady(t *testing.T) {
	w := newCachedApp(t)
	w.cache.RequireCredentials(sandbox.Credentials{User: "robot", Password: sandbox.Secret})
	const settings = unsigned + "files: {copy: false, pullThrough: {'https://github.com/': 'https://CACHE/files/github.com/'}}\n"
	w.configure(settings + "packages: [{name: app, files: [{url: '" + tarballURL + "'}]}]")
	w.run().exits(1, "401", "add credentials for "+w.cache.Host)

	netrc := func(text string) {
		expect.NoError(t, os.WriteFile(filepath.Join(w.Dir, ".netrc"), []byte(text), 0o600))
	}
	netrc("machine 127.0.0.1 login robot password " + sandbox.Secret + "-old\n")
	w.run().exits(1, "to the credentials for it", "check the user and password for "+w.cache.Host)
	netrc("machine 127.0.0.1 login robot password " + sandbox.Secret + "\n")
	w.run().ok("an operator cannot log in")
	w.verdictIs(model.Incomplete)
	w.command("preload", "--out", t.TempDir()).ok(w.cachedTarball())

	w.cache.RequireCredentials(sandbox.Credentials{})
	w.run("--refresh").ok()
	w.verdictIs(model.Redirect)
	w.cache.RequireCredentials(sandbox.Credentials{User: "robot", Password: sandbox.Secret})
	w.command("verify").exits(1, "the cache now wants credentials")
}

func TestDownloadsGetCredentialsOnlyWhereTheConfigNamesTheHost(t *testing.T) {
	w := newWorld(t)
	const named, chosen, redirected = "named.example.com", "chosen.example.com", "storage.example.com"
	tarball := sandbox.Files{"crds/a.yaml": "one"}.Tarball(t)
	for _, host := range []string{named, chosen, redirected} {
		w.SetCredentials(host, sandbox.Credentials{User: "me", Password: sandbox.Secret})
		w.Upstream.PutFile("https://"+host+"/crds.tar.gz", tarball)
	}
	w.Upstream.Wrap(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		_, _, hasLogin := r.BasicAuth()
		switch {
		case hasLogin && r.Host != named || strings.Contains(r.URL.Path, ".."):
			t.Errorf("%s%s was asked, with credentials: %t", r.Host, r.URL.Path, hasLogin)
		case r.Host == chosen || r.Host == named && !hasLogin:
			rw.WriteHeader(http.StatusUnauthorized)
		case r.Host == named:
			http.Redirect(rw, r, "https://"+redirected+"/crds.tar.gz", http.StatusFound)
		default:
			next.ServeHTTP(rw, r)
		}
	})
	const climbs = "https://github.com/%2e%2e/private/crds.tar.gz"
	w.offerOne(sandbox.Operator{Env: map[string]string{"A_URL": tarballURL, "B_URL": "https://" + chosen + "/crds.tar.gz", "C_URL": climbs}, Package: "app", Version: "1.0.0"})
	w.configure(unsigned + "files: {pullThrough: {'https://github.com': 'https://" + named + "/github'}}")
	w.run().ok("1 file")
	expect.Equal(t, slices.Sorted(slices.Values(w.findings(model.Unconfirmed))), []string{"https://" + chosen + "/crds.tar.gz", climbs})
	expect.Contains(t, w.output("report.json"), "credentials go only to a host that the config names", "could lead to another repository")
}

func TestErrorsAroundACacheNameTheCure(t *testing.T) {
	w := newWorld(t)
	const manager = "artifactory.example.com"
	w.Upstream.PutFile(tarballURL, sandbox.Files{"a": "b"}.Tarball(t))
	w.offerOne(sandbox.Operator{Package: "app", Version: "1.0.0", Related: []string{operandImage}})
	through := func(host string) string {
		return unsigned + "network: {pullThrough: {" + host + ": " + manager + "/remote}}\n"
	}

	w.configure(through("ghcr.io"))
	r := w.run().exits(1, "the cache has no repository "+manager+"/remote/app/operand", "NAME_UNKNOWN", `check the entry for "ghcr.io" in network.pullThrough`)
	lacks(t, r.stderr, "images.substitute", "not found upstream")

	w.Proxy.Deny(manager)
	w.run().exits(1, "refuses "+manager, "add "+manager+" to NO_PROXY")
	w.command("plan").exits(1, "  "+manager)

	w.Proxy.Deny("ghcr.io")
	w.configure(through("docker.io"))
	w.run().exits(1, "refuses ghcr.io", "add ghcr.io to network.pullThrough")

	w.Proxy.Deny("github.com")
	w.configure(through("docker.io") + "packages: [{name: app, files: [{url: '" + tarballURL + "'}]}]")
	w.run().exits(1, "refuses github.com", "add https://github.com/ to files.pullThrough")
}

func TestProxyThatOffersOnlyNTLMIsNamed(t *testing.T) {
	w := newWorld(t)
	w.Proxy.Wrap(func(rw http.ResponseWriter, _ *http.Request, _ http.Handler) {
		rw.Header()["Proxy-Authenticate"] = []string{"Negotiate", "NTLM"}
		rw.WriteHeader(http.StatusProxyAuthRequired)
	})
	w.env["HTTPS_PROXY"] = "http://me:" + sandbox.Secret + "@" + w.Proxy.Host
	lacks(t, w.run().exits(1, "offers only Negotiate and NTLM", "cntlm").stderr, "check the user and password")
}
