package cli

import (
	"context"
	"runtime/debug"

	"github.com/recatalog/recatalog/internal/config"
	"github.com/recatalog/recatalog/internal/kms"
	"github.com/recatalog/recatalog/internal/pipeline"
	"github.com/recatalog/recatalog/internal/signature"
)

func (a *app) loadKeys(ctx context.Context, c *config.Config, willSign bool) (keys *signature.Keys, err error) {
	if config.IsKMS(c.Sign.Key) {
		keys, err = a.loadKMS(ctx, c, willSign)
	} else {
		keys, err = signature.LoadKeys(c.Path(c.Sign.Key), a.Getenv("COSIGN_PASSWORD"), paths(c, c.Sign.PublicKeys))
	}
	if err != nil {
		return nil, err
	}
	if warning := keys.Warning(); warning != "" && willSign {
		a.progress.Log.Warn(warning)
	}
	// Decrypting the key takes 64 MiB, which the collector would otherwise take for the heap's normal size.
	debug.FreeOSMemory()
	return keys, nil
}

// loadKMS asks the KMS only if it must, so that a command that has the public key needs no credentials for it.
func (a *app) loadKMS(ctx context.Context, c *config.Config, willSign bool) (*signature.Keys, error) {
	keys, err := signature.LoadKeys("", "", paths(c, c.Sign.PublicKeys))
	if err != nil || !willSign && keys.CanVerify() == nil {
		return keys, err
	}
	t := a.transport.Load()
	if a.ShareNetwork != nil {
		if err := a.ShareNetwork(t.Environment(), t.Roots()); err != nil {
			return nil, err
		}
	}
	policy := t.Policy()
	key, err := kms.Open(ctx, c.Sign.Key, kms.Policy{Retries: policy.Retries, Wait: policy.Wait, Timeout: policy.Stall})
	if err != nil {
		return nil, err
	}
	return keys, keys.SetPrivate(key)
}

func addKeys(keys *signature.Keys, p *pipeline.Pipeline, n needs) (err error) {
	p.Store.Verifier = keys.Verifier(p.Store.Mirror)
	p.Signer, err = keys.Signer(p.Store.Mirror)
	switch {
	case n.privateKey:
		return err
	case n.upstream: // a first discover has no lock to verify
		return nil
	}
	return keys.CanVerify()
}
