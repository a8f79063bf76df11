package config

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// Snapshot is the config as a file that Parse reads, without the proxies' credentials.
func (c *Config) Snapshot() ([]byte, error) {
	saved := *c
	for _, proxy := range []*string{&saved.Network.Proxy, &saved.Cluster.Proxy.HTTP, &saved.Cluster.Proxy.HTTPS} {
		if at := strings.LastIndex(*proxy, "@"); at >= 0 {
			scheme, _, _ := strings.Cut((*proxy)[:at], "://")
			if scheme == (*proxy)[:at] {
				scheme = "http"
			}
			*proxy = scheme + "://redacted" + (*proxy)[at:]
		}
	}
	return yaml.Marshal(saved)
}

// TakeAccess gives a snapshot the settings of today's file that no plan depends on: the network and the keys' paths.
func (c *Config) TakeAccess(today *Config) {
	caches := c.Network.PullThrough
	c.Network = today.Network
	if !c.Images.Copy {
		c.Network.PullThrough = caches
	}
	if c.Sign.Disabled == today.Sign.Disabled {
		c.Sign = today.Sign
	}
}
