package demo

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2/maybe"
)

const manifestName = ".tellwatt-demo.json"

// folder is where the demo leaves its files. It replaces only those that an earlier demo wrote and nobody changed.
type folder struct {
	dir string
	// Written holds, for each file, the hashes of what any demo has put there.
	Written map[string][]string `json:"written"`
}

func openFolder(dir string) (*folder, error) {
	f, path := &folder{dir: dir}, filepath.Join(dir, manifestName)
	data, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		f.Written = map[string][]string{}
	case err != nil:
		return nil, fmt.Errorf("cannot use %s as the demo's folder: %w", dir, err)
	case json.Unmarshal(data, f) != nil || f.Written == nil:
		return nil, notOurs(path)
	}
	return f, nil
}

func notOurs(path string) error {
	return fmt.Errorf("%s is not as the demo left it, and would be replaced; move it, or name another folder", path)
}

func hash(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// install copies all the draft's files into the folder, or none if one of the user's is in the way.
func (f *folder) install(draft fs.FS) error {
	files := map[string][]byte{}
	err := fs.WalkDir(draft, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if files[name], err = fs.ReadFile(draft, name); err != nil {
			return err
		}
		return f.claim(name, files[name])
	})
	if err != nil {
		return err
	}
	// The manifest goes first, so that an interrupted demo can still tell its own files.
	manifest, err := json.Marshal(f)
	if err != nil {
		return err
	}
	if err := f.write(manifestName, manifest); err != nil {
		return err
	}
	for name, data := range files {
		if err := f.write(name, data); err != nil {
			return err
		}
	}
	return nil
}

func (f *folder) claim(name string, data []byte) error {
	path := filepath.Join(f.dir, name)
	if info, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		if err != nil || !info.Mode().IsRegular() {
			return notOurs(path)
		}
		if present, err := os.ReadFile(path); err != nil || !slices.Contains(f.Written[name], hash(present)) {
			return notOurs(path)
		}
	}
	if sum := hash(data); !slices.Contains(f.Written[name], sum) {
		f.Written[name] = append(f.Written[name], sum)
	}
	return nil
}

func (f *folder) write(name string, data []byte) error {
	path := filepath.Join(f.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return maybe.WriteFile(path, data, 0o644)
}
