package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/recatalog/recatalog/internal/oci/ref"
)

// Hash covers every setting that a run's result can depend on. It leaves out
// the keys' paths, which differ from stage to stage, and the proxies' credentials.
func (c *Config) Hash() string {
	hashed := *c
	hashed.Sign = Sign{Disabled: c.Sign.Disabled}
	for _, proxy := range []*string{&hashed.Network.Proxy, &hashed.Cluster.Proxy.HTTP, &hashed.Cluster.Proxy.HTTPS} {
		*proxy = (*proxy)[strings.LastIndex(*proxy, "@")+1:]
	}
	hashed.Network.Concurrency = 0
	// A default must count as no value.
	hashed.Images.Inspect, hashed.Images.Copy, hashed.Files.Copy = !c.Images.Inspect, !c.Images.Copy, !c.Files.Copy
	return hash(reflect.ValueOf(hashed))
}

// PlanHash is Hash without the network, which may be fixed between stages. A cache counts only if bundles name it.
func (c *Config) PlanHash() string {
	hashed := *c
	hashed.Network = Network{}
	if !c.Images.Copy {
		hashed.Network.PullThrough = c.Network.PullThrough
	}
	if c.Files.Copy {
		hashed.Files.PullThrough = nil
	}
	return hashed.Hash()
}

// RecipeHash covers a package's recipe keys.
func (p Package) RecipeHash() string { return hash(reflect.ValueOf(p.Recipe)) }

// hash covers only the settings that have a value, by their keys, so that a
// later release with more keys gives the same hash for the same file.
func hash(value reflect.Value) string {
	lines := settings("", value)
	slices.Sort(lines)
	return ref.Digest([]byte(strings.Join(lines, "\n")))
}

func settings(path string, value reflect.Value) (lines []string) {
	// A channel was once only a name, and released configs keep their hashes.
	if channel, ok := reflect.TypeAssert[Channel](value); ok && channel.Versions == "" {
		value = reflect.ValueOf(channel.Name)
	}
	switch value.Kind() {
	case reflect.Struct:
		for key, field := range fieldsOf(value.Type()) {
			lines = append(lines, settings(path+"."+key, value.FieldByIndex(field.Index))...)
		}
	case reflect.Slice:
		for n := range value.Len() {
			lines = append(lines, settings(fmt.Sprintf("%s[%d]", path, n), value.Index(n))...)
		}
	case reflect.Map:
		for key, item := range value.Seq2() {
			lines = append(lines, fmt.Sprintf("%s[%q]=%q", path, key, item))
		}
	default:
		if !value.IsZero() {
			lines = append(lines, fmt.Sprintf("%s=%q", path, fmt.Sprint(value)))
		}
	}
	return lines
}
