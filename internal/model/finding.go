package model

// Finding is something that the mirror's owner should know.
type Finding struct {
	Kind   FindingKind
	Bundle string
	File   string
	Field  string
	Value  string
	Why    string
	Next   string

	Offline Offline // the best verdict that it allows, where its Kind does not say
}

// FindingKind classifies a Finding.
type FindingKind string

// Findings about references.
const (
	Missing         FindingKind = "missing"          // a declared image or file cannot be had
	Unconfirmed     FindingKind = "unconfirmed"      // upstream neither confirmed nor denied it
	NotFound        FindingKind = "no-image"         // upstream does not have what looked like a reference
	NotRewritten    FindingKind = "partial"          // part of a reference, left as it is
	Invalid         FindingKind = "invalid"          // an image field that holds no reference
	Ignored         FindingKind = "ignored"          // under images.ignore
	BlockedImage    FindingKind = "blocked-image"    // under block.images, and only mentioned or guessed
	Untrusted       FindingKind = "untrusted"        // fails a trust rule, and is only mentioned or guessed
	NotAttached     FindingKind = "attachment"       // a signature, an attestation or an SBOM was not copied
	PrivateHost     FindingKind = "inside-host"      // names a private host that the config does not allow
	OtherDownload   FindingKind = "download"         // a download that is not mirrored
	TagConflict     FindingKind = "tag-clash"        // two digests want one tag
	Substituted     FindingKind = "substituted"      // fetched under another name
	Filtered        FindingKind = "filtered"         // a new index, under images.platforms
	LostAttestation FindingKind = "attestation-gone" // a new index, without an attestation that upstream lost
	RemovedUpstream FindingKind = "gone-upstream"    // only the mirror still has it
	Warning         FindingKind = "warning"          // a known trap of this operator or image
)

// Findings about what an operator's image holds.
const (
	EmbeddedMissing FindingKind = "embedded"       // it names an image, or a part of one, that is not mirrored
	OtherVersions   FindingKind = "other-versions" // it has a table of versions, of which its default is mirrored
	NotInspected    FindingKind = "unchecked"      // it could not be read, or is of no known kind
	NotRepointed    FindingKind = "redirect"       // it names a mirrored image by its upstream name
)

// Findings about a cache that bundles name.
const (
	Cached FindingKind = "cached" // the package needs a repository manager
	ByTag  FindingKind = "by-tag" // the cache's tag decides which image is pulled
)

// Findings about selection.
const (
	KeptForGraph   FindingKind = "bridge"          // not selected, but the upgrade graph needs it
	DefaultChannel FindingKind = "default-channel" // the default channel had to change
	Stranded       FindingKind = "stranded"        // a published version has no way to the head
	Dependency     FindingKind = "dependency"      // a dependency is not in the catalog
	Skipped        FindingKind = "skipped"         // a broken bundle was dropped
	Blocked        FindingKind = "blocked"         // the config keeps a bundle out
	HeldBack       FindingKind = "held"            // the package stays as it was last published
	Unusable       FindingKind = "unusable"        // a selected package, channel or bundle is invalid upstream
	Withdrawn      FindingKind = "withdrawn"       // upstream no longer has what the config selects and a run published
	Repaired       FindingKind = "repaired"        // a flaw of an entry was left out, as OLM does without it
	Removed        FindingKind = "removed"         // a package, a channel or an upgrade path left the catalog in this publication
)

// NeedsAttention says whether something may not work offline, as opposed to a note on what was done.
func (k FindingKind) NeedsAttention() bool {
	switch k {
	case NotFound, Substituted, Filtered, LostAttestation, RemovedUpstream, KeptForGraph, DefaultChannel, TagConflict, Repaired, Removed, OtherVersions, Cached, ByTag, Blocked:
		return false
	}
	return true
}

// LeavesReference says whether the finding is about a reference that stays as it was.
func (k FindingKind) LeavesReference() bool {
	switch k {
	case Unconfirmed, NotFound, NotRewritten, Invalid, Ignored, BlockedImage, Untrusted, PrivateHost, OtherDownload, EmbeddedMissing, OtherVersions:
		return true
	}
	return false
}
