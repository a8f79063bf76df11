package transport

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

type proxyAdviceKey struct{}

// WithProxyAdvice replaces the next step for a host that the proxy refuses.
func WithProxyAdvice(ctx context.Context, advice func(host string) string) context.Context {
	return context.WithValue(ctx, proxyAdviceKey{}, advice)
}

func proxyAdvice(ctx context.Context, host string) string {
	if advice, ok := ctx.Value(proxyAdviceKey{}).(func(string) string); ok {
		return advice(host)
	}
	return "have the proxy allow " + host
}

// proxyError explains a proxy's answer to CONNECT, or its own answer to a plain request.
func proxyError(ctx context.Context, proxy *url.URL, host string, resp *http.Response) *Error {
	host = strings.TrimSuffix(host, ":443")
	var err *Error
	switch schemes := unsupportedSchemes(resp); {
	case resp.StatusCode == http.StatusProxyAuthRequired && len(schemes) > 0:
		err = newError(BadCredentials, host, "run a relay that logs in for you, such as cntlm or px, and use that as the proxy",
			"the proxy %s offers only %s authentication (407) on the way to %s, and recatalog supports only Basic", proxy.Host, strings.Join(schemes, " and "), host)
	case resp.StatusCode == http.StatusProxyAuthRequired && proxy.User != nil:
		err = newError(BadCredentials, host, "check the user and password in the proxy's URL",
			"the proxy %s rejected the credentials (407) on the way to %s", proxy.Host, host)
	case resp.StatusCode == http.StatusProxyAuthRequired:
		err = newError(BadCredentials, host, "put user:password@ into the proxy's URL",
			"the proxy %s requires authentication (407) on the way to %s", proxy.Host, host)
	case strings.HasPrefix(resp.Header.Get("X-Squid-Error"), "ERR_DNS_FAIL"):
		err = newError(NoHost, host, "check the name, or add it to network.noProxy if it is a private host",
			"no such host: the proxy %s cannot resolve %s", proxy.Host, host)
	case isTemporary(resp.StatusCode):
		err = newError(Temporary, host, "check that the proxy can reach the host, or add it to network.noProxy if it is a private host",
			"the proxy %s could not connect to %s (%d)", proxy.Host, host, resp.StatusCode)
	default:
		err = newError(ProxyDenied, host, proxyAdvice(ctx, host), "the proxy %s refuses %s (%d)", proxy.Host, host, resp.StatusCode)
	}
	err.Status = resp.StatusCode
	return err
}

var (
	quoted     = regexp.MustCompile(`"(\\.|[^"\\])*"`)
	authScheme = regexp.MustCompile(`^\s*([\w-]{1,32})(\s*$|\s+[^=\s])`) // a parameter has = after its name
)

// unsupportedSchemes lists the ways to authenticate that a proxy offers, unless Basic is among them.
func unsupportedSchemes(resp *http.Response) (schemes []string) {
	offered := quoted.ReplaceAllString(strings.Join(resp.Header.Values("Proxy-Authenticate"), ","), "")
	for part := range strings.SplitSeq(offered, ",") {
		match := authScheme.FindStringSubmatch(part)
		switch {
		case match == nil:
		case strings.EqualFold(match[1], "Basic"):
			return nil
		case len(schemes) < 5 && !slices.Contains(schemes, match[1]):
			schemes = append(schemes, match[1])
		}
	}
	return schemes
}
