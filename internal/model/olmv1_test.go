package model_test

import (
	"strings"
	"testing"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/model"
)

func TestOLMv1ClaimsNoMoreThanTheLockRecorded(t *testing.T) {
	all := []string{"OwnNamespace", "AllNamespaces"}
	for _, c := range []struct {
		bundle model.Bundle
		want   model.Support
		says   []string
	}{
		{model.Bundle{Install: model.Install{Modes: all, Complete: true}}, model.Supported, nil},
		{model.Bundle{Install: model.Install{Modes: all}}, model.SupportUnknown, []string{"--refresh"}},
		{model.Bundle{Install: model.Install{Dependencies: true}}, model.Unsupported, []string{"AllNamespaces", "dependencies"}},
		{model.Bundle{Install: model.Install{Modes: all, Complete: true, Webhooks: true}, RewrittenInCatalog: true}, model.Unsupported, []string{"no bundle image"}},
	} {
		support, why := c.bundle.OLMv1()
		expect.Equal(t, support, c.want)
		expect.EqualFor(t, "reasons", len(why), len(c.says))
		expect.Contains(t, strings.Join(why, "\n"), c.says...)
	}
}
