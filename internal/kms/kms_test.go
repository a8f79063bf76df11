package kms_test

import (
	"context"
	"crypto"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	vault "github.com/hashicorp/vault/api"
	"github.com/sigstore/sigstore/pkg/signature"
	sigstorekms "github.com/sigstore/sigstore/pkg/signature/kms"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/recatalog/recatalog/internal/expect"
	"github.com/recatalog/recatalog/internal/fault"
	"github.com/recatalog/recatalog/internal/kms"
)

// No test opens a cloud's key, since their SDKs would look for credentials at a metadata address.
func TestProvidersAreLinked(t *testing.T) {
	for _, scheme := range []string{"hashivault://", "awskms://", "gcpkms://", "azurekms://"} {
		if !slices.Contains(sigstorekms.SupportedProviders(), scheme) {
			t.Errorf("%s is missing", scheme)
		}
	}
	_, err := kms.Open(t.Context(), "nosuchkms://key", kms.Policy{})
	if !fault.IsUsage(err) || !strings.Contains(err.Error(), "sigstore-kms-nosuchkms") {
		t.Errorf("got %v", err)
	}
}

// faulty fails its first call to sign.
type faulty struct {
	sigstorekms.SignerVerifier
	public, signs signature.Signer
	first         func() error
	calls         atomic.Int64
}

func (f *faulty) PublicKey(...signature.PublicKeyOption) (crypto.PublicKey, error) {
	return f.public.PublicKey()
}

func (f *faulty) SignMessage(message io.Reader, _ ...signature.SignOption) ([]byte, error) {
	if f.calls.Add(1) == 1 && f.first != nil {
		return nil, f.first()
	}
	return f.signs.SignMessage(message)
}

func sign(t *testing.T, f *faulty) error {
	t.Helper()
	key, _, err := signature.NewDefaultECDSASignerVerifier()
	expect.NoError(t, err)
	f.public = key
	if f.signs == nil {
		f.signs = key
	}
	sigstorekms.AddProvider("faulty://", func(context.Context, string, crypto.Hash, ...signature.RPCOption) (sigstorekms.SignerVerifier, error) {
		return f, nil
	})
	opened, err := kms.Open(t.Context(), "faulty://key", kms.Policy{Retries: 2, Wait: func(int) time.Duration { return 0 }, Timeout: time.Second})
	expect.NoError(t, err)
	_, err = opened.SignMessage(strings.NewReader("payload"))
	return err
}

func TestOnlyWhatMayPassIsRetried(t *testing.T) {
	for failure, isRetried := range map[error]bool{
		&vault.ResponseError{StatusCode: http.StatusServiceUnavailable}: true, &vault.ResponseError{StatusCode: http.StatusTooManyRequests}: true,
		&vault.ResponseError{StatusCode: http.StatusForbidden}: false,
		status.Error(codes.Unavailable, ""):                    true, status.Error(codes.PermissionDenied, ""): false,
		errors.New("a plugin's error"): true,
	} {
		if err := sign(t, &faulty{first: func() error { return failure }}); (err == nil) != isRetried {
			t.Errorf("after %v: got %v", failure, err)
		}
	}
	expect.NoError(t, sign(t, &faulty{first: func() error {
		<-t.Context().Done()
		return errors.New("it never answered")
	}}))
}

func TestSignatureOfARotatedKeyIsRefused(t *testing.T) {
	rotated, _, err := signature.NewDefaultECDSASignerVerifier()
	expect.NoError(t, err)
	expect.Contains(t, fault.Of(sign(t, &faulty{signs: rotated})).Error(), "does not match its public key", "rotated")
}
