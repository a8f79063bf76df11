package verify_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/mirror"
	"github.com/recatalog/recatalog/internal/mirror/publication"
	"github.com/recatalog/recatalog/internal/mirror/publication/publicationtest"
	"github.com/recatalog/recatalog/internal/mirror/verify"
	"github.com/recatalog/recatalog/internal/model"
	"github.com/recatalog/recatalog/internal/oci"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/olm/bundle"
	"github.com/recatalog/recatalog/internal/olm/catalogimage"
	"github.com/recatalog/recatalog/internal/progress"
	"github.com/recatalog/recatalog/internal/signature"
)

const (
	appPath = "quay.io/app"
	appName = "mirror.example.com/olm/" + appPath
	outside = "quay.io/outside:1"
)

var (
	appLayer = oci.Describe("application/octet-stream", []byte("layer"))
	app      = oci.Artifact("", appLayer)
)

// fixture is a mirror with one bundle, whose Pod runs one image.
type fixture struct {
	publication.Store
	dir string
	pub *model.Publication
}

// publish takes the image that the Pod names, and a change to the bundle's record in the lock.
func publish(t *testing.T, podImage string, change func(*model.Bundle)) *fixture {
	dir, ctx := t.TempDir(), t.Context()
	s := publicationtest.NewStore(t, dir)
	expect.NoError(t, s.Mirror.PutImage(ctx, appPath, app, []byte("layer"), []byte(oci.ArtifactConfig)))
	expect.NoError(t, s.Mirror.Tag(ctx, appPath, "1", app, false))

	content := bundle.Bundle{Family: oci.FamilyOf(""), Files: map[string][]byte{"manifests/csv.yaml": []byte(`
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: {name: app.v1}
spec:
  install:
    spec:
      deployments:
      - name: app
        spec: {template: {spec: {containers: [{name: app, image: "` + podImage + `"}]}}}
`)}}
	image, blobs, err := content.Build()
	expect.NoError(t, err)
	expect.NoError(t, s.Mirror.PutImage(ctx, "bundles/app", image, blobs...))

	var layer bytes.Buffer
	configs, err := catalogimage.DataOnly().WriteConfigs(&layer, fstest.MapFS{"app/catalog.json": {Data: []byte(`
{"schema":"olm.package","name":"app","defaultChannel":"stable"}
{"schema":"olm.channel","package":"app","name":"stable","entries":[{"name":"app.v1"}]}
{"schema":"olm.bundle","package":"app","name":"app.v1","image":"` + s.Mirror.Repo("bundles/app").At(image.Digest).String() + `",
 "properties":[{"type":"olm.package","value":{"packageName":"app","version":"1.0.0"}}]}`)}})
	expect.NoError(t, err)
	catalog, images := catalogimage.DataOnly().Build(configs)
	expect.NoError(t, s.Mirror.PutImage(ctx, "catalog", catalog, layer.Bytes(), images[0].Config))

	locked := &model.Bundle{Name: "app.v1", Path: "bundles/app", Digest: image.Digest, References: []model.Reference{{Path: appPath, Tag: "1", Digest: app.Digest}}}
	if change != nil {
		change(locked)
	}
	pub := &model.Publication{Serial: model.Serial{Number: 1, Time: time.Now()}, PullAs: "mirror.example.com/olm",
		Catalog: model.Catalog{Destination: s.Config.Catalog(), Path: "catalog", Digest: catalog.Digest},
		Images:  []model.Image{{Path: appPath, Digest: app.Digest}}, Tags: map[string]string{appPath + ":1": app.Digest},
		Packages: []model.Package{{Name: "app", Bundles: []*model.Bundle{locked}}}}
	artifact, err := s.PushLock(ctx, pub)
	expect.NoError(t, err)
	expect.NoError(t, s.Mirror.Tag(ctx, "catalog", s.LockTag(catalog.Digest), artifact, false))
	expect.NoError(t, s.Mirror.Tag(ctx, "catalog", "latest", catalog, false))
	s.Verifier = signedExcept("")
	return &fixture{s, dir, pub}
}

// signedExcept finds a signature on every digest but one.
type signedExcept string

func (s signedExcept) Fingerprints() []string { return []string{"key"} }

func (s signedExcept) Verify(_ context.Context, subject signature.Subject) ([]string, error) {
	if subject.Digest == string(s) {
		return nil, signature.ErrUnsigned
	}
	return s.Fingerprints(), nil
}

func (f *fixture) file(digest string) string {
	return filepath.Join(f.dir, "blobs", "sha256", ref.Hex(digest))
}

func (f *fixture) verify(t *testing.T, quick bool) (*verify.Result, error) {
	return verify.Run(t.Context(), verify.Options{Store: f.Store, Meter: &progress.Meter{}, Scratch: t.TempDir(), Quick: quick})
}

// wantFailures checks how each line of err starts.
func wantFailures(t *testing.T, err error, want ...string) {
	t.Helper()
	list, _ := errors.AsType[fault.List](err)
	if !slices.EqualFunc(list, want, func(f fault.Failure, start string) bool { return strings.HasPrefix(f.String(), start) }) {
		t.Errorf("got:\n%v\nwant:\n%s", err, strings.Join(want, "\n"))
	}
}

func TestCompleteMirrorPassesAndIsCounted(t *testing.T) {
	f := publish(t, appName+":1", nil)
	want := &verify.Result{Catalog: "mirror.example.com/olm/catalog:latest", Digest: f.pub.Catalog.Digest, Bundles: 1, Manifests: 3, Blobs: 6, Signatures: 3, Outside: []string{}}
	got, err := f.verify(t, false)
	expect.NoError(t, err)
	expect.Equal(t, got, want)

	f.Verifier, want.Signatures = nil, 0
	got, err = f.verify(t, false)
	expect.NoError(t, err)
	expect.Equal(t, got, want)
}

func TestEveryProblemIsReportedWithItsImageAndBundle(t *testing.T) {
	f := publish(t, appName+":1", nil)
	expect.NoError(t, os.Remove(f.file(appLayer.Digest)))
	expect.NoError(t, f.Mirror.Tag(t.Context(), appPath, "1", oci.Artifact("other"), true))
	f.Verifier = signedExcept(app.Digest)
	_, err := f.verify(t, true)
	subject := appName + "@" + app.Digest + " (in app.v1): "
	wantFailures(t, err, appName+":1: the tag is altered", subject+"the blob "+appLayer.Digest+" is missing; "+mirror.Repair, subject+"the manifest is unsigned")
	expect.Equal(t, errors.Is(err, signature.ErrUnsigned), true)
}

func TestDeletedImageIsMissingWithItsTag(t *testing.T) {
	f := publish(t, appName+":1", nil)
	expect.NoError(t, os.Remove(f.file(app.Digest)))
	_, err := f.verify(t, true)
	wantFailures(t, err, appName+":1: the tag is missing", appName+"@"+app.Digest+" (in app.v1): the manifest is missing")
}

func TestOnlyAFullVerificationReadsBlobs(t *testing.T) {
	f := publish(t, appName+":1", nil)
	expect.NoError(t, os.WriteFile(f.file(appLayer.Digest), []byte("LAYER"), 0o644))
	_, err := f.verify(t, true)
	expect.NoError(t, err)
	_, err = f.verify(t, false)
	wantFailures(t, err, appName+"@"+app.Digest+" (in app.v1): the blob "+appLayer.Digest+" is altered")
}

func TestBundlesAreScannedAgain(t *testing.T) {
	for podImage, why := range map[string]string{outside: "it is outside the mirror", appName + ":2": "it is missing from the publication"} {
		_, err := publish(t, podImage, nil).verify(t, true)
		wantFailures(t, err, podImage+" (in app.v1): the bundle names it, but "+why)
	}
}

func TestReportedReferenceOutsideTheMirrorPasses(t *testing.T) {
	for _, report := range []func(*model.Bundle){
		func(b *model.Bundle) {
			b.Unmirrored = []model.Unmirrored{{Source: ref.Image{Host: "quay.io", Path: "outside", Tag: "1"}}}
		},
		func(b *model.Bundle) { b.Findings = []model.Finding{{Kind: model.Ignored, Value: outside}} },
	} {
		got, err := publish(t, outside, report).verify(t, true)
		expect.NoError(t, err)
		expect.Equal(t, got.Outside, []string{outside})
	}
}

func TestBundleThatTheLockDoesNotListFails(t *testing.T) {
	f := publish(t, appName+":1", func(b *model.Bundle) { b.Name = "app.v2" })
	_, err := f.verify(t, true)
	wantFailures(t, err, "mirror.example.com/olm/"+f.pub.Packages[0].Bundles[0].Image().Key()+" (in app.v1): the catalog lists this bundle, and the lock does not")
}
