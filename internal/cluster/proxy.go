package cluster

import (
	"net"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/model"
)

// proxySecret is the Secret for a proxy URL with credentials, which no manifest may show.
const proxySecret = "recatalog-proxy"

// proxyEnv returns the operators' proxy variables. Libraries disagree on which
// letter case wins, so each is set in both.
func proxyEnv(c *config.Config, namespaces []string) []corev1.EnvVar {
	proxy := c.Cluster.Proxy
	if proxy.HTTP == "" && proxy.HTTPS == "" {
		return nil
	}
	var env []corev1.EnvVar
	for _, v := range []corev1.EnvVar{
		{Name: "HTTP_PROXY", Value: proxy.HTTP},
		{Name: "HTTPS_PROXY", Value: proxy.HTTPS},
		{Name: "NO_PROXY", Value: noProxy(c, namespaces)},
	} {
		if v.Value == "" {
			continue
		}
		if v.Name != "NO_PROXY" && strings.Contains(v.Value, "@") {
			v.Value = ""
			v.ValueFrom = &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: proxySecret}, Key: v.Name}}
		}
		lower := v
		lower.Name = strings.ToLower(v.Name)
		env = append(env, v, lower)
	}
	return env
}

// noProxy completes the user's list. Clients match a host as text, so
// "service.namespace" goes direct only if its namespace is listed.
func noProxy(c *config.Config, namespaces []string) string {
	layout := c.Layout()
	entries := slices.Concat(c.Cluster.Proxy.NoProxy, []string{
		"localhost", "127.0.0.1",
		hostOf(layout.PullAs.Host), hostOf(layout.Repository.Host), hostOf(c.Files.BaseURL),
		".svc", "." + strings.Trim(c.Cluster.Domain, "."),
		// The kubelet expands this to the address that in-cluster clients use.
		"$(KUBERNETES_SERVICE_HOST)", "kubernetes.default", hostOf(c.Cluster.Proxy.APIServer),
	})
	if !c.Images.Copy || !c.Files.Copy {
		entries = append(entries, model.Convert(c.CacheHosts(), hostOf)...)
	}
	for _, namespace := range sortedSet(slices.Concat(namespaces, c.Cluster.Proxy.Namespaces, []string{c.Cluster.Namespace})) {
		entries = append(entries, "."+namespace)
	}
	seen := map[string]bool{"": true, ".": true}
	return strings.Join(slices.DeleteFunc(entries, func(entry string) bool {
		repeated := seen[entry]
		seen[entry] = true
		return repeated
	}), ",")
}

// hostOf strips a scheme, port and path from an address, and leaves a CIDR unchanged.
func hostOf(address string) string {
	if u, err := url.Parse(address); err == nil && u.Host != "" {
		return u.Hostname()
	}
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return strings.Trim(address, "[]")
}
