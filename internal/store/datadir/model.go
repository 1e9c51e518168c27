package datadir

import (
	"crypto/sha256"
	"fmt"
	"os"
)

// ReadModel returns the content of a model file, after verifying it against its hash.
func (f Directory) ReadModel(hash string) ([]byte, error) {
	data, err := os.ReadFile(f.ModelPath(hash))
	if err == nil && fmt.Sprintf("%x", sha256.Sum256(data)) != hash {
		return nil, fmt.Errorf("%s does not match the SHA-256 in its name", f.ModelPath(hash))
	}
	return data, err
}
