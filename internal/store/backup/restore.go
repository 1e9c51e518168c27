package backup

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

// Restore fills a directory that holds no hub's data yet from a backup. It returns the tokens that are
// valid there, which include any that were revoked after the backup was made.
func Restore(ctx context.Context, path string, directory datadir.Directory) ([]store.Token, error) {
	archive, err := fileio.OpenZip(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a whole backup: %w", path, err)
	}
	defer archive.Close()
	var version int
	if _, err := fmt.Sscanf(archive.Comment, commentFormat, &version); err == nil && version > formatVersion {
		return nil, fmt.Errorf("%s has format version %d, and this tellwatt reads up to %d; upgrade tellwatt", path, version, formatVersion)
	}
	release, err := directory.Lock()
	if err != nil {
		return nil, err
	}
	defer release() //nolint:errcheck // The lock ends with the process in any case.
	// The database comes last, since it is what marks the directory as holding data.
	parts := []string{datadir.Key, datadir.Models, datadir.Runs, datadir.RestoredJobs, datadir.Database}
	if err := directory.CheckEmpty(parts...); err != nil {
		return nil, err
	}
	staged := datadir.Directory(directory.Path(datadir.Scratch, "restore"))
	defer os.RemoveAll(string(staged))
	if err := extractArchive(archive, staged); err != nil {
		return nil, fmt.Errorf("%s is not a whole backup: %w", path, err)
	}
	tokens, err := prepareDatabase(ctx, staged.Path(datadir.Database))
	if err != nil {
		return nil, fmt.Errorf("cannot restore %s: %w", path, err)
	}
	for _, part := range parts {
		if err := errors.Join(os.RemoveAll(directory.Path(part)), os.Rename(staged.Path(part), directory.Path(part))); err != nil {
			return nil, err
		}
	}
	return tokens, nil
}

func extractArchive(archive *zip.ReadCloser, staged datadir.Directory) error {
	for _, part := range []string{datadir.Database, datadir.Key} {
		if _, err := fs.Stat(archive, part); err != nil {
			return fmt.Errorf("it lacks %s", part)
		}
	}
	for _, part := range []string{datadir.Models, datadir.Runs, jobsPart} {
		if err := os.MkdirAll(staged.Path(part), 0o700); err != nil {
			return err
		}
	}
	// The archive as an fs.FS would take a backslash in a job's name for a separator.
	for _, entry := range archive.File {
		if err := extractFile(entry, staged); err != nil {
			return err
		}
	}
	return os.Rename(staged.Path(jobsPart), staged.Path(datadir.RestoredJobs))
}

// extractFile keeps the modification time, since a print is checked against the newest job of a name.
func extractFile(entry *zip.File, staged datadir.Directory) error {
	if !filepath.IsLocal(entry.Name) {
		return fmt.Errorf("the entry %.100q is not a relative path", entry.Name)
	}
	if strings.HasSuffix(entry.Name, "/") {
		return nil
	}
	path := staged.Path(entry.Name)
	content, err := entry.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close(), os.Chtimes(path, entry.Modified, entry.Modified))
}

func prepareDatabase(ctx context.Context, path string) ([]store.Token, error) {
	db, err := store.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	tokens, err := db.Tokens()
	return tokens, errors.Join(err, db.Update(func(tx store.Tx) error {
		// The queued messages have been sent since, or are out of date.
		return errors.Join(tx.AbandonRuns("", "The run was under way when the backup was made."), tx.ClearOutbox(),
			tx.PutJobsDirectory(datadir.RestoredJobs))
	}), db.Close())
}
