package signing

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/google/renameio/v2/maybe"
)

// Key signs records.
type Key struct {
	PublicKey
	private ed25519.PrivateKey
}

// PublicKey checks them.
type PublicKey ed25519.PublicKey

// EnsureKey reads the key in a PEM file, which it creates if there is none.
func EnsureKey(path string) (Key, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		_, private, err := ed25519.GenerateKey(nil)
		if err != nil {
			return Key{}, err
		}
		der, err := x509.MarshalPKCS8PrivateKey(private)
		if err != nil {
			return Key{}, err
		}
		if err := maybe.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), 0o600); err != nil {
			return Key{}, err
		}
	}
	return LoadKey(path)
}

// LoadKey reads the key in a PEM file.
func LoadKey(path string) (Key, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Key{}, err
	}
	if block, _ := pem.Decode(data); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if private, ok := parsed.(ed25519.PrivateKey); ok {
			return Key{PublicKey(private.Public().(ed25519.PublicKey)), private}, nil
		}
	}
	return Key{}, fmt.Errorf("%s is not an Ed25519 key in PEM form", path)
}

// ParsePublicKey reads what String writes.
func ParsePublicKey(text string) (PublicKey, error) {
	key, err := hex.DecodeString(strings.TrimSpace(text))
	if err != nil || len(key) != ed25519.PublicKeySize {
		return nil, errors.New("a public key is 64 hexadecimal digits")
	}
	return key, nil
}

// String returns the key in hex.
func (p PublicKey) String() string { return hex.EncodeToString(p) }

// Sign is for package dsse.
func (k Key) Sign(_ context.Context, data []byte) ([]byte, error) {
	return ed25519.Sign(k.private, data), nil
}

// Verify is for package dsse.
func (p PublicKey) Verify(_ context.Context, data, signature []byte) error {
	if !ed25519.Verify(ed25519.PublicKey(p), data, signature) {
		return ErrAltered
	}
	return nil
}

// KeyID is for package dsse. The key is short enough to be its own name.
func (p PublicKey) KeyID() (string, error) { return p.String(), nil }

// Public is for package dsse.
func (p PublicKey) Public() crypto.PublicKey { return ed25519.PublicKey(p) }
