package datadir

import (
	"os"
	"path/filepath"
)

// ReplaceFiles moves a draft's files over those of a stored run, and returns their size. A crash
// leaves each file whole, in its old or new version.
func (d Directory) ReplaceFiles(draft RunDirectory, id string) (size int64, err error) {
	entries, size, err := syncDraft(draft)
	if err != nil {
		return 0, err
	}
	for _, entry := range entries {
		if err := os.Rename(filepath.Join(string(draft), entry.Name()), filepath.Join(string(d.Run(id)), entry.Name())); err != nil {
			return 0, err
		}
	}
	syncDirectory(string(d.Run(id)))
	return size, nil
}
