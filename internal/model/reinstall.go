package model

import "strings"

// Effects is what a rebuilt bundle puts into a cluster beyond upstream's, by where it goes.
// What only has an image mirrored, as an entry of relatedImages does, has no effect.
type Effects map[string]string

const (
	envEffect   = "env "
	fieldEffect = "field "
)

// Effects is for a bundle that has been rewritten.
func (b *Bundle) Effects() Effects {
	effects := Effects{"source": b.SourceDigest}
	for _, s := range b.Settings {
		if s.Kind != "pin" { // it shows in the fields
			effects[s.Kind+" "+s.Name+" "+s.Target] = s.Value
		}
	}
	add := func(uses []Use) {
		for _, use := range uses {
			isInBundle := !use.IsEmbedded() && use.File != "config" && use.File != "catalog" && !strings.HasPrefix(use.File, "recipe ")
			if isInBundle && use.After != "" && !strings.HasPrefix(use.Field, "spec.relatedImages") {
				effects[fieldEffect+use.File+" "+use.Field+" "+use.Before] = use.After
			}
		}
	}
	for _, r := range b.References {
		add(r.Uses)
	}
	for _, d := range b.Downloads {
		add(d.Uses)
	}
	return effects
}

// NeedsReinstall says whether an operator that was installed with other effects lacks some of these, which its Subscription does not bring either.
func (e Effects) NeedsReinstall(installed Effects, isInSubscription func(variable string) bool) bool {
	isCarried := func(key string) bool {
		variable, isEnv := strings.CutPrefix(key, envEffect)
		variable, _, _ = strings.Cut(variable, " ")
		return isEnv && isInSubscription(variable)
	}
	newVariables := 0
	for key, value := range e {
		old, existed := installed[key]
		switch {
		case isCarried(key) && !existed:
			newVariables++
		case !isCarried(key) && (!existed || old != value):
			return true
		}
	}
	for key := range installed {
		if _, stays := e[key]; stays || isCarried(key) {
			continue
		}
		// A variable that is now set takes the place of the field that upstream had for it.
		if !strings.HasPrefix(key, fieldEffect) || !strings.Contains(key, ".env[") || newVariables == 0 {
			return true
		}
		newVariables--
	}
	return false
}
