package signature

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strings"
)

// SignBlob returns a signature as cosign sign-blob writes it.
func (k *Keys) SignBlob(data []byte) ([]byte, error) {
	if k.privateErr != nil {
		return nil, k.privateErr
	}
	signature, err := k.private.SignMessage(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("signing: %w", err)
	}
	return base64.StdEncoding.AppendEncode(nil, signature), nil
}

// VerifyBlob returns the fingerprint of the trusted key that made such a signature, or ErrUnsigned.
func (k *Keys) VerifyBlob(data, signature []byte) (string, error) {
	raw, _ := base64.StdEncoding.DecodeString(strings.TrimSpace(string(signature))) // a malformed one verifies with no key
	for fingerprint := range k.trusted {
		if k.verifies(fingerprint, raw, data) {
			return fingerprint, nil
		}
	}
	return "", ErrUnsigned
}
