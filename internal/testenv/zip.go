package testenv

import (
	"archive/zip"
	"os"
	"testing"
)

// Unzip extracts a zip file into a temporary directory, and returns that directory.
func Unzip(t testing.TB, path string) string {
	t.Helper()
	archive, directory := Must(zip.OpenReader(path)), t.TempDir()
	defer archive.Close()
	Check(t, os.CopyFS(directory, archive))
	return directory
}
