// Package fleetkeys keeps the directory of keys with which a fleet's roles sign in to NATS.
package fleetkeys

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2/maybe"
	"github.com/nats-io/nkeys"

	"github.com/tellwatt/tellwatt/internal/bus"
)

// The directory's files.
const (
	// Core is the key of the hub and the workers.
	Core = "core" + extension
	// Accounts is for each nats-server to include.
	Accounts = "tellwatt.conf"

	collectorPrefix = "collector-"
	extension       = ".nk"
)

// Collector returns the name of a collector's key.
func Collector(name string) string { return collectorPrefix + name + extension }

// Update makes the keys that the directory lacks, for the core and for these collectors. It then writes
// Accounts, which admits every key in the directory, and returns the names of the new keys.
func Update(directory string, collectors []string) (created []string, err error) {
	files := []string{Core}
	for _, name := range collectors {
		if err := validateName(name); err != nil {
			return nil, err
		}
		files = append(files, Collector(name))
	}
	if err := os.MkdirAll(directory, 0o700); err != nil {
		return nil, err
	}
	for _, file := range files {
		if _, err := os.Lstat(filepath.Join(directory, file)); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := createKey(filepath.Join(directory, file)); err != nil {
			return nil, err
		}
		created = append(created, file)
	}
	return created, writeAccounts(directory)
}

func validateName(collector string) error {
	if collector == bus.PushCollector {
		return fmt.Errorf("a collector cannot be named %q", collector)
	}
	return bus.ValidateName(collector)
}

func createKey(path string) error {
	pair, err := nkeys.CreateUser()
	if err != nil {
		return err
	}
	seed, err := pair.Seed()
	if err != nil {
		return err
	}
	return maybe.WriteFile(path, append(seed, '\n'), 0o600)
}

func writeAccounts(directory string) error {
	core, err := readPublicKey(filepath.Join(directory, Core))
	if err != nil {
		return err
	}
	files, err := fs.Glob(os.DirFS(directory), Collector("*"))
	if err != nil {
		return err
	}
	collectors := map[string]string{}
	for _, file := range files {
		name, path := strings.TrimSuffix(strings.TrimPrefix(file, collectorPrefix), extension), filepath.Join(directory, file)
		if err := validateName(name); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if collectors[name], err = readPublicKey(path); err != nil {
			return err
		}
	}
	return maybe.WriteFile(filepath.Join(directory, Accounts), []byte(bus.FormatAccounts(core, collectors)), 0o644)
}

func readPublicKey(path string) (string, error) {
	seed, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	pair, err := nkeys.ParseDecoratedUserNKey(seed)
	if err != nil {
		return "", fmt.Errorf("%s is not a key: %w", path, err)
	}
	return pair.PublicKey()
}
