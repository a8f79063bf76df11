package transport

import (
	"crypto/x509"
	"strings"
)

// The KMS providers and plugins make HTTP clients of their own. They can be given the Client's settings only through the process's.

// Environment is the proxy variables that route as the Client does, as far as NO_PROXY can say it.
func (c *Client) Environment() map[string]string {
	settings := c.route.settings
	direct := []string{settings.NoProxy, "169.254.0.0/16", "fd00:ec2::/32", "metadata.google.internal"} // where clouds hand out credentials
	if !c.route.UseProxy {
		direct = append(direct, ".svc", ".cluster.local")
		if c.route.ClusterDomain != "" {
			direct = append(direct, "."+c.route.ClusterDomain)
		}
	}
	return map[string]string{"HTTPS_PROXY": settings.HTTPSProxy, "HTTP_PROXY": settings.HTTPProxy, "NO_PROXY": strings.Trim(strings.Join(direct, ","), ",")}
}

// Roots is the system's CAs, and those of the config.
func (c *Client) Roots() *x509.CertPool { return c.http.TLSClientConfig.RootCAs }

// Policy is how the Client retries.
func (c *Client) Policy() Policy { return c.route.Policy }
