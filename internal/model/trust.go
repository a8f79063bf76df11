package model

import (
	"cmp"
	"slices"

	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Verification says that upstream's signature of an image, a bundle or the catalog has met a trust rule.
type Verification struct {
	Image    ref.Image // its repository upstream, and the digest that was taken from there
	Rule     string    // the rule's images
	RuleHash string    // of whom the rule trusts
	Signer   string    // a key's file and fingerprint, or a certificate's subject and issuer
}

// Upstreams lists what a trust rule could cover: the catalog, the bundles and the images, each by its name upstream and the digest that was taken.
func (p *Publication) Upstreams() (all []ref.Image) {
	add := func(name, digest string) {
		if image, err := ref.Parse(name); err == nil && digest != "" {
			image.Digest = digest
			all = append(all, image)
		}
	}
	add(p.Source.Catalog, p.Source.Digest)
	for _, b := range p.Bundles() {
		add(cmp.Or(b.Substitute, b.Source), b.SourceDigest)
	}
	for r := range p.References() {
		all = append(all, r.Upstream)
	}
	return all
}

// AttachmentKind says how an attachment is found from its subject.
type AttachmentKind string

// The first three are the suffixes of cosign 2's tags.
const (
	Signatures     AttachmentKind = "sig"
	Attestations   AttachmentKind = "att"
	SBOM           AttachmentKind = "sbom"
	Referrer       AttachmentKind = "referrer"
	SigstoreBundle AttachmentKind = "bundle" // a referrer, beside which cosign 3 ignores the tags
)

// Attachment is a manifest that upstream has attached to an image, to one of its platforms, or to another Attachment.
type Attachment struct {
	Path, Subject string
	Kind          AttachmentKind
	Digest        string
	Children      []string
}

// Image is the attachment as upstream has it, which the mirror keeps under its digest.
func (a Attachment) Image() Image { return Image{Path: a.Path, Digest: a.Digest, Children: a.Children} }

// Tag is where cosign 2 looks for it, or "" for a referrer.
func (a Attachment) Tag() string {
	if a.Kind == Referrer || a.Kind == SigstoreBundle {
		return ""
	}
	return ref.ReferrersTag(a.Subject) + "." + string(a.Kind)
}

// AttachedTo returns those of one repository's attachments that lead to an image.
func AttachedTo(image Image, all []Attachment) (found []Attachment) {
	for subjects := image.Digests(); len(subjects) > 0; subjects = subjects[1:] {
		for _, a := range all {
			isIt := func(other Attachment) bool {
				return other.Subject == a.Subject && other.Kind == a.Kind && other.Digest == a.Digest
			}
			if a.Subject == subjects[0] && !slices.ContainsFunc(found, isIt) {
				found, subjects = append(found, a), append(subjects, a.Digest)
			}
		}
	}
	return found
}
