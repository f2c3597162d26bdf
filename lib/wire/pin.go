package wire

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
)

// KeyPin names the public key in a certificate, so that a device can know its hub.
func KeyPin(cert *x509.Certificate) string {
	sum := sha256.Sum256(cert.RawSubjectPublicKeyInfo)
	return "sha256:" + base64.RawURLEncoding.EncodeToString(sum[:])
}
