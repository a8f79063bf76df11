package lock

import (
	"time"

	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Document is the lock's JSON. Its keys never change, and the model says what they mean. Format 2 adds to format 1:
// number, time, predecessor, pending, originals, entry, original, requires, reinstall, encoding, and all that comes of inspecting images, naming a cache, importing, blocking, trust or attachments.
type Document struct {
	Version int `json:"version"`
	Serial
	Rules     int                 `json:"rules"`
	Config    string              `json:"config"`
	Source    source              `json:"source"`
	Catalog   Catalog             `json:"catalog"`
	PullAs    string              `json:"pullAs"`
	Trusted   []string            `json:"trusted,omitempty"`
	Packages  []pkg               `json:"packages"`
	Extra     []reference         `json:"extra,omitempty"`
	ExtraHeld bool                `json:"extraHeld,omitempty"`
	Images    []Image             `json:"images"`
	Files     []File              `json:"files,omitempty"`
	Tags      map[string]string   `json:"tags,omitempty"`
	Layers    map[string][]string `json:"layers,omitempty"`
	Findings  []finding           `json:"findings,omitempty"`
	Changes   Changes             `json:"changes"`
	Pending   []Pending           `json:"pending,omitempty"`

	Inspections []inspection `json:"inspections,omitempty"`
	Imports     []export     `json:"imports,omitempty"`

	BlockedBundles []string `json:"blockedBundles,omitempty"`
	BlockedImages  []string `json:"blockedImages,omitempty"`

	Trust           string         `json:"trust,omitempty"`
	Verified        []verification `json:"verified,omitempty"`
	WithAttachments bool           `json:"withAttachments,omitempty"`
	Attachments     []Attachment   `json:"attachments,omitempty"`
}

type verification struct {
	Image    ref.Image `json:"image"`
	Rule     string    `json:"rule"`
	RuleHash string    `json:"ruleHash"`
	Signer   string    `json:"signer"`
}

// Attachment is a stored model.Attachment.
type Attachment struct {
	Path     string   `json:"path"`
	Subject  string   `json:"subject"`
	Kind     string   `json:"kind"`
	Digest   string   `json:"digest"`
	Children []string `json:"children,omitempty"`
}

type export struct {
	ID     string    `json:"id"`
	Number int       `json:"number"`
	Time   time.Time `json:"time"`
}

// Serial is a stored model.Serial.
type Serial struct {
	Number      int       `json:"number,omitempty"`
	Time        time.Time `json:"time,omitzero"`
	Predecessor string    `json:"predecessor,omitempty"`
}

// Pending is a stored model.Pending.
type Pending struct {
	Image    ref.Image `json:"image,omitzero"`
	Blob     blob      `json:"blob,omitzero"`
	URL      string    `json:"url,omitempty"`
	Tags     bool      `json:"tags,omitempty"`
	Whole    bool      `json:"whole,omitempty"`
	Unusable string    `json:"unusable,omitempty"`
	Path     string    `json:"path,omitempty"`
	Manifest string    `json:"manifest,omitempty"`

	Signatures string `json:"signatures,omitempty"`
}

type blob struct {
	Digest string `json:"digest"`
	Size   int64  `json:"size"`
}

type source struct {
	Catalog string `json:"catalog"`
	Digest  string `json:"digest"`
}

// Catalog is a stored model.Catalog.
type Catalog struct {
	Destination ref.Image `json:"destination"`
	Path        string    `json:"path"`
	Digest      string    `json:"digest"`
	Children    []string  `json:"children,omitempty"`
	ConfigsDir  string    `json:"configsDir"`
	DataOnly    bool      `json:"dataOnly,omitempty"`
	CacheDir    string    `json:"cacheDir,omitempty"`
	Uncached    string    `json:"uncached,omitempty"`
	BaseLayers  []string  `json:"plain,omitempty"`
}

// Changes is a stored model.Changes.
type Changes struct {
	Previous string     `json:"previous,omitempty"`
	Added    []bundleID `json:"added,omitempty"`
	Rebuilt  []bundleID `json:"rebuilt,omitempty"`
	Dropped  []bundleID `json:"dropped,omitempty"`

	Reinstall []bundleID `json:"reinstall,omitempty"`
}

type bundleID struct {
	Package string `json:"package"`
	Bundle  string `json:"bundle"`
}

// Image is a stored model.Image.
type Image struct {
	Cache     ref.Prefix `json:"cache,omitzero"`
	Path      string     `json:"path"`
	Digest    string     `json:"digest"`
	Children  []string   `json:"children,omitempty"`
	Foreign   bool       `json:"foreign,omitempty"`
	Platforms []string   `json:"platforms,omitempty"`
}

// File is a stored model.File.
type File struct {
	URL      string `json:"url"`
	Name     string `json:"name"`
	SHA256   string `json:"sha256"`
	Size     int64  `json:"size"`
	Artifact string `json:"artifact"`
	Tarball  bool   `json:"tarball,omitempty"`
	Encoding string `json:"encoding,omitempty"`

	CacheURL   string `json:"cacheURL,omitempty"`
	NeedsLogin bool   `json:"needsLogin,omitempty"`
}

type pkg struct {
	Name           string    `json:"name"`
	DefaultChannel string    `json:"defaultChannel,omitempty"`
	Channels       []channel `json:"channels,omitempty"`
	Bundles        []bundle  `json:"bundles,omitempty"`
	History        []release `json:"history,omitempty"`
	Held           bool      `json:"held,omitempty"`
	Originals      string    `json:"originals,omitempty"`
	Findings       []finding `json:"findings,omitempty"`
}

type channel struct {
	Name    string  `json:"name"`
	Head    string  `json:"head"`
	Entries []entry `json:"entries"`
}

type entry struct {
	Name      string   `json:"name"`
	Replaces  string   `json:"replaces,omitempty"`
	Skips     []string `json:"skips,omitempty"`
	SkipRange string   `json:"skipRange,omitempty"`
}

type release struct {
	Name     string   `json:"name"`
	Version  string   `json:"version"`
	Channels []string `json:"channels"`
}

type bundle struct {
	Name         string       `json:"name"`
	Version      string       `json:"version"`
	Reasons      []string     `json:"reasons"`
	Source       string       `json:"source"`
	Substitute   string       `json:"substitute,omitempty"`
	SourceDigest string       `json:"sourceDigest"`
	Entry        string       `json:"entry,omitempty"`
	Basis        string       `json:"basis"`
	Rules        int          `json:"rules"`
	Path         string       `json:"path"`
	Digest       string       `json:"digest"`
	Settled      bool         `json:"settled,omitempty"`
	Original     blob         `json:"original,omitzero"`
	Requires     []provider   `json:"requires,omitempty"`
	Install      install      `json:"install"`
	References   []reference  `json:"references,omitempty"`
	Downloads    []download   `json:"downloads,omitempty"`
	Left         []unmirrored `json:"left,omitempty"`
	Settings     []setting    `json:"settings,omitempty"`
	Findings     []finding    `json:"findings,omitempty"`
	Inspected    int          `json:"inspected,omitempty"`
	ImageEnv     []setting    `json:"imageEnv,omitempty"`
	Overridden   []string     `json:"overridden,omitempty"`
	Export       string       `json:"export,omitempty"`
	Import       string       `json:"import,omitempty"`
	LeftOut      bool         `json:"leftOut,omitempty"` // only in an export
}

type provider struct {
	Package  string   `json:"package"`
	Channels []string `json:"channels,omitempty"`
}

type install struct {
	Modes     []string `json:"modes,omitempty"`
	Namespace string   `json:"namespace,omitempty"`

	Webhooks     bool `json:"webhooks,omitempty"`
	APIServices  bool `json:"apiServices,omitempty"`
	Complete     bool `json:"complete,omitempty"`
	Dependencies bool `json:"dependencies,omitempty"`
}

type reference struct {
	Source   ref.Image  `json:"source"`
	Kind     string     `json:"kind"`
	Upstream ref.Image  `json:"upstream"`
	Cache    ref.Prefix `json:"cache,omitzero"`
	Path     string     `json:"path"`
	Tag      string     `json:"tag,omitempty"`
	Digest   string     `json:"digest"`
	Unpinned bool       `json:"unpinned,omitempty"`
	TagLost  bool       `json:"tagLost,omitempty"`
	Uses     []use      `json:"uses,omitempty"`
}

type download struct {
	File
	Kind string `json:"kind"`
	Uses []use  `json:"uses,omitempty"`
}

type unmirrored struct {
	Source ref.Image `json:"source,omitzero"`
	URL    string    `json:"url,omitempty"`
	Retry  bool      `json:"again,omitempty"`

	Listing string `json:"listing,omitempty"`
}

type use struct {
	File   string `json:"file"`
	Field  string `json:"field"`
	Before string `json:"before"`
	After  string `json:"after,omitempty"`

	Image    string `json:"image,omitempty"`
	Override string `json:"override,omitempty"`
	Guessed  bool   `json:"guessed,omitempty"`
}

type setting struct {
	By     string `json:"by"`
	Kind   string `json:"kind"`
	Target string `json:"target,omitempty"`
	Name   string `json:"name"`
	Value  string `json:"value"`
}

type finding struct {
	Kind   string `json:"kind"`
	Bundle string `json:"bundle,omitempty"`
	File   string `json:"file,omitempty"`
	Field  string `json:"field,omitempty"`
	Value  string `json:"value,omitempty"`
	Why    string `json:"why"`
	Next   string `json:"next,omitempty"`

	Offline string `json:"offline,omitempty"`
}
