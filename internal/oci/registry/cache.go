package registry

import (
	"context"
	"errors"
	"fmt"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/oci/ref"
	"github.com/recatalog/recatalog/internal/oci/store"
	"github.com/recatalog/recatalog/internal/transport"
)

// fetched is the repository that is asked for an upstream one.
func (c *Client) fetched(repo ref.Image) ref.Image {
	if entry := c.options.PullThrough.Entry(repo.Host); entry != "" {
		return c.options.PullThrough[entry].Join(repo.Path)
	}
	return repo
}

// isCache says whether a repository manager answers for a host.
func (c *Client) isCache(host string) bool {
	return c.options.Cache || c.options.PullThrough.For(host) != ref.Prefix{}
}

// withProxyAdvice says what to do if the proxy refuses a host on the way to a cache, or to an upstream that has none.
// setting is the one that would give upstream a cache.
func (c *Client) withProxyAdvice(ctx context.Context, isCached bool, setting, upstream string) context.Context {
	switch {
	case isCached:
		return transport.WithProxyAdvice(ctx, func(host string) string {
			return "add " + host + " to NO_PROXY or network.noProxy, since a repository manager is usually reached without the proxy"
		})
	case len(c.options.PullThrough)+len(c.options.Files) > 0:
		return transport.WithProxyAdvice(ctx, func(host string) string {
			return fmt.Sprintf("add %s to %s, or have the proxy allow %s", upstream, setting, host)
		})
	}
	return ctx
}

// cacheError is classify for what a cache may lack only for now, or because the config names the wrong one.
func (c *Client) cacheError(image ref.Image, err error) error {
	entry := c.options.PullThrough.Entry(image.Host)
	cause, ok := errors.AsType[*transport.Error](err)
	if entry == "" || !ok || cause.Kind != transport.NotFound {
		return classify(err)
	}
	cache := c.options.PullThrough[entry]
	advice := fmt.Sprintf("check that %s can reach %s, and the entry for %q in network.pullThrough", cache, image.Host, entry)
	if cause.Code == nameUnknown {
		err = fmt.Errorf("the cache has no repository %s: %w", c.fetched(image).Name(), err)
		advice = fmt.Sprintf("check the entry for %q in network.pullThrough: %s must exist there, and fetch from %s", entry, cache, image.Host)
	}
	return store.Classify(fault.Advise(classify(err), advice), store.ErrUnconfirmed)
}
