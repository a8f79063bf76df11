// Command image builds recatalog's container image without a Docker daemon, pushes it,
// and renders the Tekton manifests with its digest. Run it from the repository's root.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

type options struct {
	image         string
	architectures string
	caBundle      string
	ldflags       string
	out           string
}

func main() {
	var o options
	flag.StringVar(&o.architectures, "arch", "amd64,arm64", "the architectures to build for")
	flag.StringVar(&o.caBundle, "ca-bundle", "", "the certificate authorities that the image trusts (default: this system's)")
	flag.StringVar(&o.ldflags, "ldflags", "", "more flags for the linker")
	flag.StringVar(&o.out, "out", "dist", "the directory for the rendered tasks/ and pipelines/")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: image [flags] HOST/REPOSITORY[:TAG]")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() != 1 {
		flag.Usage()
		os.Exit(2)
	}
	o.image = flag.Arg(0)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	pushed, err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
	fmt.Println(pushed)
	fmt.Fprintf(os.Stderr, "Install with: kubectl apply -k %s/pipelines\n", o.out)
	fmt.Fprintf(os.Stderr, "For the default files.baseURL, also: kubectl apply -k %s/pipelines/default-url\n", o.out)
}

// run returns the pushed image's reference, with its digest.
func run(ctx context.Context, o options) (string, error) {
	tag, err := name.NewTag(o.image, name.WithDefaultRegistry(""))
	if err != nil {
		return "", fmt.Errorf("%q is not HOST/REPOSITORY[:TAG]: %w", o.image, err)
	}
	if tag.RegistryStr() == "" {
		return "", fmt.Errorf("%q has no registry host; write HOST/REPOSITORY[:TAG]", o.image)
	}
	manifests, err := readManifests(".")
	if err != nil {
		return "", err
	}
	if sameDir(".", o.out) {
		return "", errors.New("--out would overwrite the manifests' sources; choose another directory")
	}
	caBundle, err := readCABundle(o.caBundle)
	if err != nil {
		return "", err
	}
	binaries := map[string][]byte{}
	for architecture := range strings.SplitSeq(o.architectures, ",") {
		fmt.Fprintf(os.Stderr, "Building for linux/%s\n", architecture)
		binaries[architecture], err = compile(ctx, architecture, o.ldflags)
		if err != nil {
			return "", err
		}
	}
	index, err := assemble(binaries, caBundle)
	if err != nil {
		return "", err
	}
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return "", fmt.Errorf("pushing %s: %w", tag, err)
	}
	digest, err := index.Digest()
	if err != nil {
		return "", err
	}
	pushed := tag.Name() + "@" + digest.String()
	return pushed, render(manifests, pushed, o.out)
}

func sameDir(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}
