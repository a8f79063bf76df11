package commands

import (
	"context"
	"encoding/base64"
	"errors"
	"math/rand/v2"
	"net"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/operator-framework/operator-registry/pkg/lib/encoding"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/sandbox"
)

func TestUndeclaredImagesAreFoundAndDecoysLeft(t *testing.T) {
	w := newWorld(t)
	images := []string{"ghcr.io/app/in-env:1", "ghcr.io/app/in-arg:1", "ghcr.io/app/in-sample:1", "ghcr.io/app/in-map:1", "ghcr.io/app/compiled-in:1", "ghcr.io/olm/opm:1"}
	for _, image := range images {
		w.Upstream.PutImage(image, sandbox.Image{})
	}
	w.offerOne(sandbox.Operator{
		Env:         map[string]string{"HELPER": images[0], "DOCS": "https://ghcr.io/app/in-env"},
		Args:        []string{"--sidecar=" + images[1]},
		Annotations: map[string]string{"alm-examples": `[{"kind":"App","spec":{"image":"` + images[2] + `"}}]`},
		Description: "It runs " + images[0] + " for you.",
		Extra:       sandbox.Files{"manifests/map.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: m}\ndata:\n  agent: " + images[3] + "\n"},
	})
	w.configure(unsigned + "packages: [{name: app, images: [" + images[4] + "]}]\nimages: {extra: [" + images[5] + "]}")
	w.run().ok()
	for _, image := range images {
		expect.EqualFor(t, image, w.Mirror.Digest(image), w.Upstream.Digest(image))
	}
	files, mirror := w.Mirror.Bundle("app.v1.0.0"), w.Mirror.Repository+"/"
	expect.Contains(t, files.CSV(), "value: "+mirror+images[0]+"\n", "--sidecar="+mirror+images[1]+"\n", `"image":"`+mirror+images[2]+`"`,
		w.pinned(images[4]), "https://ghcr.io/app/in-env\n", "It runs "+images[0]+" for you.")
	expect.Contains(t, files["manifests/map.yaml"], "agent: "+mirror+images[3]+"\n")
	expect.Contains(t, w.output("report.json"), `"manifests/map.yaml"`, "data.agent", "alm-examples")
	expect.EqualFor(t, "related images: the bundle, its operator and five more", len(w.Mirror.Catalog(sandbox.Published).Bundles[0].RelatedImages), 7)

	w.configure(unsigned + "images: {pin: all}")
	w.run().ok()
	expect.Contains(t, w.Mirror.Bundle("app.v1.0.0").CSV(), "value: "+w.pinned(images[0]))
	w.configure(unsigned + "images: {pin: none}")
	w.run().ok()
	expect.Contains(t, w.Mirror.Bundle("app.v1.0.0").CSV(), "image: "+mirror+"quay.io/app/operator:v1.0.0\n")
}

func TestTwoDigestsWantOneTag(t *testing.T) {
	w := newWorld(t)
	const tag = "quay.io/app/op:1"
	a, b := w.Upstream.PutImage(tag, sandbox.Image{Seed: "a"}), w.Upstream.PutImage(tag, sandbox.Image{Seed: "b"})
	older := w.Upstream.PutOperator(sandbox.Operator{Package: "app", Version: "1.9.0", Image: tag + "@" + b})
	newer := w.Upstream.PutOperator(sandbox.Operator{Package: "app", Version: "1.10.0", Replaces: "1.9.0", Image: tag + "@" + a})
	w.configure(unsigned + "versions: all")
	w.offer(older, newer)
	w.run().ok()
	expect.EqualFor(t, "the tag goes to the newest bundle", w.Mirror.Digest(tag), a)
	expect.EqualFor(t, "the other keeps a keep tag", w.Mirror.Digest("quay.io/app/op:"+ref.KeepTag(b)), b)
	expect.Contains(t, w.Mirror.Bundle("app.v1.9.0").CSV(), w.Mirror.Repository+"/"+tag+"@"+b)
	expect.EqualFor(t, "clashes", w.findings(model.TagConflict), []string{tag + "@" + b})

	w.Mirror.Empty()
	w.offer(older, newer, w.Upstream.PutOperator(sandbox.Operator{Package: "db", Version: "0.1.0", Env: map[string]string{"HELPER": tag}}))
	w.run().ok()
	expect.EqualFor(t, "an unpinned use comes first", w.Mirror.Digest(tag), b)
}

func TestPerconaIsWarnedOfAMirrorWithAPort(t *testing.T) {
	w := newWorld(t)
	w.offerOne(sandbox.Operator{Package: "percona-xtradb-cluster-operator", Version: "1.18.0", Image: "percona/percona-xtradb-cluster-operator:1.18.0"})
	const earlier = "docker.io/percona/percona-xtradb-cluster-operator:1.17.0"
	w.Upstream.PutImage(earlier, sandbox.Image{})
	w.run().ok()
	expect.Contains(t, w.output("report.json"), "port", "initContainer.image")
	expect.Contains(t, strings.Join(w.findings(model.NotFound), " "), "operator:1.16.0") // a guess that upstream lacks
	expect.EqualFor(t, "the earlier tag", w.Mirror.Digest(earlier), w.Upstream.Digest(earlier))
}

func TestBundlesCannotNamePrivateHosts(t *testing.T) {
	w := newWorld(t)
	env := map[string]string{"CRD_URL": "https://10.1.2.3/crds.tar.gz"}
	hosts := []string{"localhost:5000", "127.0.0.1:5000", "169.254.169.254", "192.168.0.9:5000", "registry.kube-system.svc:5000", "registry.kube-system:5000"}
	for n, host := range hosts {
		env["IMAGE_"+string(rune('A'+n))] = host + "/team/app:1"
	}
	w.offerOne(sandbox.Operator{Env: env})
	// Whatever the product tries, only the sandbox is ever dialled.
	w.dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != w.Proxy.Host && address != w.Mirror.Host {
			t.Errorf("dialled %s", address)
			return nil, errors.New("not the sandbox")
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	w.run().ok()
	expect.EqualFor(t, "hosts asked of the proxy: quay.io, its token service and its CDN", len(w.Proxy.Stats().Hosts), 3)
	expect.EqualFor(t, "findings", len(w.findings(model.PrivateHost)), len(env))
}

func TestPlatformFilterMakesACompleteIndex(t *testing.T) {
	w := newWorld(t)
	const image = "quay.io/app/operator:v1.0.0"
	w.offerOne(sandbox.Operator{})
	w.configure(unsigned + "images: {platforms: [linux/arm64]}")
	w.run().ok()
	index, err := remote.Index(w.Mirror.Ref(image))
	expect.NoError(t, err)
	manifest, err := index.IndexManifest()
	expect.NoError(t, err)
	expect.EqualFor(t, "platforms", len(manifest.Manifests), 1)
	expect.EqualFor(t, "the platform", manifest.Manifests[0].Platform.Architecture, "arm64")
	expect.Contains(t, w.Mirror.Bundle("app.v1.0.0").CSV(), image+"@"+w.Mirror.Digest(image))
	expect.EqualFor(t, "notes on upstream's signature", w.findings(model.Filtered), []string{image})
	w.command("verify").ok()

	w.configure(unsigned + "images: {platforms: [linux/s390x]}")
	w.Mirror.Empty()
	w.run().exits(1, "built only for linux/amd64, linux/arm64")
}

func TestSchemaOneImageIsAPermanentError(t *testing.T) {
	w := newWorld(t)
	const image = "quay.io/app/ancient:1"
	w.Upstream.PutManifest(image, "application/vnd.docker.distribution.manifest.v1+prettyjws", []byte(`{"schemaVersion":1,"fsLayers":[],"signatures":[]}`))
	w.offerOne(sandbox.Operator{Image: image})
	w.run().exits(1, image, "app.v1.0.0", "schema 1")
	expect.EqualFor(t, "look-ups", asked(w.Upstream.Stats(), "", "ancient/manifests"), 1)
}

// justUnderTheLimit is app 1.0.0, within 16 bytes of the 1 MiB that OLM unpacks.
func justUnderTheLimit(t *testing.T) sandbox.Operator {
	t.Helper()
	measure := func(files sandbox.Files) (size int) {
		for name, text := range files {
			if !strings.HasSuffix(name, "annotations.yaml") {
				packed, err := encoding.GzipBase64Encode([]byte(text))
				expect.NoError(t, err)
				size += len(packed)
			}
		}
		return size
	}
	noise := make([]byte, 900_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	text := base64.StdEncoding.EncodeToString(noise)
	operator := sandbox.Operator{Package: "app", Version: "1.0.0"}
	for room, length := -1, 1_000_000; room < 0 || room > 16; length += room*9/10 - 4 {
		operator.Extra = sandbox.Files{"manifests/big.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: big}\ndata:\n  blob: " + text[:length] + "\n"}
		room = 1<<20 - measure(operator.Files(t))
	}
	return operator
}

func TestBundleThatTheRewritePushesOverOLMsLimitIsCaught(t *testing.T) {
	w := newWorld(t)
	operator := justUnderTheLimit(t)
	w.offerOne(operator)
	w.stage("discover").ok()
	w.stage("copy").ok()
	w.stage("rewrite").exits(1, "app.v1.0.0", "1 MiB")

	w.configure(unsigned + "images: {ignore: [quay.io/app]}")
	w.run().ok()
	expect.EqualFor(t, "the bundle when nothing in it changes", w.Mirror.Bundle("app.v1.0.0"), operator.Files(t))
}
