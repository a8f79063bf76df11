package model

import (
	"slices"
	"strings"
)

// Support says whether OLM v1 can install a bundle.
type Support string

// The levels of support.
const (
	Supported      Support = "supported"   // it has nothing that OLM v1 is known to refuse
	Conditional    Support = "conditional" // only a recent OLM v1 installs it
	Unsupported    Support = "unsupported"
	SupportUnknown Support = "unknown"
)

// OLMv1 judges by operator-controller 1.5 to 1.11, with its default feature gates. The reasons hold no text of the bundle.
func (b *Bundle) OLMv1() (support Support, why []string) {
	refuse := func(condition bool, reason string) {
		if condition {
			why = append(why, reason)
		}
	}
	refuse(!slices.Contains(b.Install.Modes, "AllNamespaces"),
		"it lacks the install mode AllNamespaces, which OLM v1 requires since 1.6 unless the feature gate SingleOwnNamespaceInstallSupport is on")
	refuse(b.Install.Dependencies, "it declares dependencies, which OLM v1 does not resolve")
	refuse(b.Install.APIServices, "it owns an APIService, which OLM v1 does not install")
	refuse(b.RewrittenInCatalog, "it has no bundle image, and OLM v1 does not read objects from the catalog")
	switch {
	case len(why) > 0:
		return Unsupported, why
	case !b.Install.Complete:
		return SupportUnknown, []string{"an earlier recatalog published it, and did not record what OLM v1 needs; run with --refresh"}
	case b.Install.Webhooks:
		return Conditional, []string{"it has webhooks, which need OLM v1 1.6 or later, with cert-manager or OpenShift's service CA"}
	}
	return Supported, nil
}

// AddsCRDDefault says whether a recipe or the config gives one of the bundle's CRDs a default.
func (b *Bundle) AddsCRDDefault() bool {
	return slices.ContainsFunc(b.Settings, func(s Setting) bool { return s.Kind == "default" })
}

// RewritesCRD says whether the schema of one of the bundle's CRDs names the mirror in place of upstream.
func (b *Bundle) RewritesCRD() bool {
	inSchema := func(use Use) bool {
		return !use.IsEmbedded() && use.After != "" && strings.Contains(use.Field, ".openAPIV3Schema.")
	}
	return slices.ContainsFunc(b.References, func(r Reference) bool { return slices.ContainsFunc(r.Uses, inSchema) }) ||
		slices.ContainsFunc(b.Downloads, func(d Download) bool { return slices.ContainsFunc(d.Uses, inSchema) })
}

// CRDSafetySetting is what lets OLM v1 take an upgrade that adds or changes a CRD's default.
const CRDSafetySetting = "spec.install.preflight.crdUpgradeSafety.enforcement: None"
