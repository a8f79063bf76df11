package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Subscription holds the keys of SubscriptionFields that a config sets, as JSON. OLM's types cannot tell an unset field from an empty one.
type Subscription string

// SubscriptionFields is OLM's own spec, with the Subscription's labels and annotations.
type SubscriptionFields struct {
	olm.SubscriptionSpec `json:",inline"`
	Labels               map[string]string `json:"labels,omitempty"`
	Annotations          map[string]string `json:"annotations,omitempty"`
}

// UnmarshalYAML takes a node that has been checked against SubscriptionFields.
func (s *Subscription) UnmarshalYAML(node *yaml.Node) error {
	var fields map[string]any
	if err := node.Decode(&fields); err != nil || len(fields) == 0 {
		return err
	}
	text, err := json.Marshal(fields)
	*s = Subscription(text)
	return err
}

// MarshalYAML writes what UnmarshalYAML reads.
func (s Subscription) MarshalYAML() (any, error) {
	var fields map[string]any
	err := yaml.Unmarshal([]byte(s), &fields)
	return fields, err
}

func (s Subscription) fields() (fields SubscriptionFields) {
	_ = json.Unmarshal([]byte(s), &fields) // the reader has checked it, or it is empty
	for _, approval := range []olm.Approval{olm.ApprovalAutomatic, olm.ApprovalManual} {
		if keyword(fields.InstallPlanApproval) == keyword(approval) {
			fields.InstallPlanApproval = approval
		}
	}
	return fields
}

// SubscriptionOf merges a package's subscription over the cluster's. Maps merge, null removes a key, and a list
// replaces the other, except that config.env merges by name. The package's own variables go between the two.
func (c *Config) SubscriptionOf(pkg string, variables []corev1.EnvVar) SubscriptionFields {
	shared, own := c.Cluster.Subscription, c.Package(pkg).Subscription
	merged := Subscription(mergeJSON([]byte(shared), []byte(cmp.Or(own, "{}")))).fields()
	if env := MergeEnv(envOf(shared), variables, envOf(own)); len(env) > 0 {
		merged.Config = cmp.Or(merged.Config, &olm.SubscriptionConfig{})
		merged.Config.Env = env
	}
	return merged
}

func envOf(s Subscription) []corev1.EnvVar {
	return cmp.Or(s.fields().Config, &olm.SubscriptionConfig{}).Env
}

// MergeEnv joins lists of variables. Of two with one name, the later takes the place of the earlier.
func MergeEnv(lists ...[]corev1.EnvVar) (merged []corev1.EnvVar) {
	for _, variable := range slices.Concat(lists...) {
		if n := slices.IndexFunc(merged, func(known corev1.EnvVar) bool { return known.Name == variable.Name }); n >= 0 {
			merged[n] = variable
		} else {
			merged = append(merged, variable)
		}
	}
	return merged
}

// mergeJSON is RFC 7386's merge patch.
func mergeJSON(base, patch json.RawMessage) json.RawMessage {
	var kept, patches map[string]json.RawMessage
	if json.Unmarshal(patch, &patches) != nil {
		return patch
	}
	_ = json.Unmarshal(base, &kept) // what is not a map is replaced
	merged := maps.Collect(maps.All(kept))
	for key, value := range patches {
		if string(value) == "null" {
			delete(merged, key)
		} else {
			merged[key] = mergeJSON(merged[key], value)
		}
	}
	text, _ := json.Marshal(merged) // all its parts are JSON
	return text
}

var bundlePlaceholder = regexp.MustCompile(`\$\{(version|earlier|operator|sample|embedded)[ }]`)

// CarriesEnv says whether the package's Subscription sets a variable of its env too. One whose value comes
// from the bundle stays out, since a Subscription would keep it through every upgrade; so does one for a named container, since OLM gives it to all.
func (p Package) CarriesEnv(name string) bool {
	value, isSet := p.Env[name]
	return isSet && p.Container == "" && !bundlePlaceholder.MatchString(strings.ReplaceAll(value, "$${", ""))
}

func (v *validator) subscription(at string, s Subscription) {
	fields := s.fields()
	if fields.Package != "" {
		v.fail(at+".name", "is always the package's name; remove the key")
	}
	if fields.InstallPlanApproval != "" {
		oneOf(v, at+".installPlanApproval", fields.InstallPlanApproval, olm.ApprovalAutomatic, olm.ApprovalManual)
	}
	reject := func(path string, problems ...string) {
		if len(problems) > 0 {
			v.fail(at+"."+path, "%s", problems[0])
		}
	}
	config := cmp.Or(fields.Config, &olm.SubscriptionConfig{})
	for path, labels := range sorted(map[string]map[string]string{"labels": fields.Labels, "config.nodeSelector": config.NodeSelector}) {
		for key, value := range sorted(labels) {
			reject(path+"."+key, append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...)...)
		}
	}
	for path, annotations := range sorted(map[string]map[string]string{"annotations": fields.Annotations, "config.annotations": config.Annotations}) {
		for key := range sorted(annotations) {
			reject(path+"."+key, validation.IsQualifiedName(strings.ToLower(key))...)
		}
	}
	for n, variable := range config.Env {
		if variable.Name == "" {
			v.fail(fmt.Sprintf("%s.config.env[%d]", at, n), "has no name")
		}
	}
}

// checkedAs is the type whose keys a value of type t has.
func checkedAs(t reflect.Type) reflect.Type {
	switch {
	case t == reflect.TypeFor[Subscription]():
		return reflect.TypeFor[SubscriptionFields]()
	case t.Kind() == reflect.Pointer:
		return t.Elem()
	}
	return t
}
