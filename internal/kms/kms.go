// Package kms signs with a key that a key management service holds, through sigstore's providers and cosign's plugins.
package kms

import (
	"bytes"
	"context"
	"crypto"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	vault "github.com/hashicorp/vault/api"
	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/kms"
	"github.com/sigstore/sigstore/pkg/signature/options"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	// Each registers its scheme.
	_ "github.com/sigstore/sigstore/pkg/signature/kms/aws"
	_ "github.com/sigstore/sigstore/pkg/signature/kms/azure"
	_ "github.com/sigstore/sigstore/pkg/signature/kms/gcp"
	_ "github.com/sigstore/sigstore/pkg/signature/kms/hashivault"

	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/logging"
)

// Policy says how calls are repeated.
type Policy struct {
	Retries int
	Wait    func(retry int) time.Duration
	Timeout time.Duration // of one attempt
}

// Key is a signature.Signer whose calls end with their context, and are retried.
type Key struct {
	uri      string
	policy   Policy
	remote   signature.Signer
	public   crypto.PublicKey
	hash     crypto.Hash
	verifier signature.Verifier
}

// Open reads the key's public half. The provider keeps ctx for as long as the Key is used.
func Open(ctx context.Context, uri string, policy Policy) (_ *Key, err error) {
	k := &Key{uri: uri, policy: policy}
	k.remote, err = kms.Get(ctx, uri, crypto.SHA256)
	if _, isUnknown := errors.AsType[*kms.ProviderNotFoundError](err); isUnknown {
		scheme, _, _ := strings.Cut(uri, "://")
		return nil, fault.Usagef("sign.key: there is no KMS named %q; use hashivault, awskms, gcpkms or azurekms, or put the plugin sigstore-kms-%s on PATH", scheme, scheme)
	} else if err != nil {
		return nil, fault.Usagef("sign.key: %s cannot be used: %s; %s", uri, oneLine(err), k.advice())
	}
	k.public, err = call(ctx, k, "reading the public key", isTemporary, func(ctx context.Context) (crypto.PublicKey, error) {
		return k.remote.PublicKey(options.WithContext(ctx))
	})
	if err != nil {
		return nil, err
	}
	details, err := signature.GetDefaultAlgorithmDetails(k.public)
	if err == nil {
		k.hash = details.GetHashType()
		k.verifier, err = signature.LoadVerifierFromAlgorithmDetails(k.public, details)
	}
	if err != nil || k.hash == 0 {
		return nil, fault.Usagef("sign.key: %s is of a type that cosign's signatures cannot use; %s", uri, makeKey(uri))
	}
	return k, nil
}

func makeKey(uri string) string {
	return "make an ECDSA P-256 key, as cosign generate-key-pair --kms " + uri + " does"
}

func (k *Key) advice() string {
	if strings.HasPrefix(k.uri, "hashivault://") {
		return "check VAULT_ADDR, VAULT_TOKEN and TRANSIT_SECRET_ENGINE_PATH, the token's policy, network.caFiles and the proxy"
	}
	return "check the URI, the credentials that cosign would use for it, network.caFiles and the proxy"
}

// PublicKey implements signature.Signer.
func (k *Key) PublicKey(...signature.PublicKeyOption) (crypto.PublicKey, error) { return k.public, nil }

// SignMessage implements signature.Signer. It checks each signature, since a KMS signs with whichever version of a key is the newest.
func (k *Key) SignMessage(message io.Reader, opts ...signature.SignOption) ([]byte, error) {
	ctx := context.Background()
	for _, option := range opts {
		option.ApplyContext(&ctx)
	}
	data, err := io.ReadAll(message)
	if err != nil {
		return nil, err
	}
	// The key could be read, so an error of no known kind, as all of a plugin's are, is likely to pass.
	mayPass := func(err error) bool { return isTemporary(err) || statusOf(err) == 0 }
	signed, err := call(ctx, k, "signing", mayPass, func(ctx context.Context) ([]byte, error) {
		return k.remote.SignMessage(bytes.NewReader(data), options.WithContext(ctx), options.WithCryptoSignerOpts(k.hash))
	})
	if err == nil && k.verifier.VerifySignature(bytes.NewReader(signed), bytes.NewReader(data)) != nil {
		return nil, fault.Advise(fmt.Errorf("the signature from %s does not match its public key", k.uri), "if the key has just been rotated, run again; else "+makeKey(k.uri))
	}
	return signed, err
}

func call[T any](ctx context.Context, k *Key, doing string, mayPass func(error) bool, work func(context.Context) (T, error)) (T, error) {
	for retry := 0; ; retry++ {
		value, err := attempt(ctx, k.policy.Timeout, work)
		if err == nil || ctx.Err() != nil {
			return value, err
		}
		// Its own errors are not passed on: a run must not mistake them for a registry's, or for this machine's.
		failure := fmt.Errorf("%s with %s: %s", doing, k.uri, oneLine(err))
		if retry == k.policy.Retries || !mayPass(err) {
			return value, fault.Advise(failure, k.advice())
		}
		logging.Retry(ctx, failure.Error())
		select {
		case <-ctx.Done():
			return value, context.Cause(ctx)
		case <-time.After(k.policy.Wait(retry)):
		}
	}
}

// attempt does not wait for work, since Vault's provider ignores the context and has no timeout.
func attempt[T any](ctx context.Context, timeout time.Duration, work func(context.Context) (T, error)) (none T, _ error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := work(ctx)
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

func oneLine(err error) string { return logging.Redact(strings.Join(strings.Fields(err.Error()), " ")) }

// statusOf is the HTTP status of the service's answer, or 0.
func statusOf(err error) int {
	type awsError interface {
		error
		HTTPStatusCode() int
	}
	if failed, ok := errors.AsType[*vault.ResponseError](err); ok {
		return failed.StatusCode
	}
	if failed, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return failed.StatusCode
	}
	if failed, ok := errors.AsType[awsError](err); ok {
		return failed.HTTPStatusCode()
	}
	switch status.Code(err) {
	case codes.Unknown:
		return 0
	case codes.Unavailable, codes.ResourceExhausted, codes.DeadlineExceeded, codes.Internal:
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

func isTemporary(err error) bool {
	_, isNetwork := errors.AsType[*net.OpError](err)
	code := statusOf(err)
	return isNetwork || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.DeadlineExceeded) ||
		code == http.StatusTooManyRequests || code >= http.StatusInternalServerError
}
