// Package backup copies a hub's data directory into one file, and back.
//
// A backup is a zip file of the database, the signing key, the models, the runs and the trusted jobs.
// It holds the passwords of devices and sinks.
package backup

import (
	"archive/zip"
	"compress/flate"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
)

// jobsPart is the directory of trusted jobs in a backup.
const jobsPart = "jobs"

// The zip file's comment holds the version of its layout, and may be empty in version 1. The database
// inside has a version of its own.
const (
	commentFormat = "tellwatt backup, format %d"
	formatVersion = 1
)

// Summary describes a backup.
type Summary struct {
	JobCount int
	// HasOpenRuns says that a run was under way. Its latest samples are in the stream until the hub flushes them.
	HasOpenRuns bool
}

// Write makes a new backup at path. A server may be running on the directory.
func Write(ctx context.Context, directory datadir.Directory, path string) (summary Summary, err error) {
	if err := directory.CheckHasDatabase(); err != nil {
		return summary, err
	}
	if _, err := os.Lstat(path); err == nil {
		return summary, fmt.Errorf("%s exists already, and a backup overwrites nothing", path)
	}
	// Work in progress lies beside the result, which appears only once it is whole.
	workDirectory, err := os.MkdirTemp(filepath.Dir(path), ".tellwatt-backup-")
	if err != nil {
		return summary, err
	}
	defer os.RemoveAll(workDirectory)
	// The database goes first: every file that it names exists by then.
	snapshot := filepath.Join(workDirectory, datadir.Database)
	if err := store.Snapshot(ctx, directory.Path(datadir.Database), snapshot); err != nil {
		return summary, fmt.Errorf("copy the database: %w", err)
	}
	trusted, hasOpenRuns, err := inspectSnapshot(ctx, snapshot, directory)
	if err != nil {
		return summary, err
	}
	file, err := os.OpenFile(filepath.Join(workDirectory, "zip"), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return summary, err
	}
	if err := errors.Join(writeArchive(ctx, file, snapshot, directory, trusted), file.Sync(), file.Close()); err != nil {
		return summary, err
	}
	return Summary{len(trusted), hasOpenRuns}, os.Rename(file.Name(), path)
}

// inspectSnapshot lists the jobs in the directory that the server last started with, whatever flag or file named it.
func inspectSnapshot(ctx context.Context, snapshot string, directory datadir.Directory) (trusted []jobs.Entry, hasOpenRuns bool, err error) {
	db, err := store.Open(ctx, snapshot)
	if err != nil {
		return nil, false, err
	}
	unsealed, runsErr := db.UnsealedRuns()
	hasOpenRuns = slices.ContainsFunc(unsealed, func(run store.Run) bool { return run.Ended.IsZero() })
	dir, err := db.JobsDirectory()
	if err := errors.Join(runsErr, err, db.Close()); err != nil || dir == "" {
		return nil, hasOpenRuns, err
	}
	if !filepath.IsAbs(dir) {
		dir = directory.Path(dir)
	}
	trusted, err = jobs.Open(dir).List()
	return trusted, hasOpenRuns, err
}

func writeArchive(ctx context.Context, w io.Writer, snapshot string, directory datadir.Directory, trusted []jobs.Entry) error {
	archive := zip.NewWriter(w)
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.BestSpeed) })
	if err := errors.Join(addFile(archive, datadir.Database, snapshot), addFile(archive, datadir.Key, directory.Path(datadir.Key))); err != nil {
		return err
	}
	ignoreNotExist := func(err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			err = nil // Retention or a user has just deleted it.
		}
		return errors.Join(err, ctx.Err())
	}
	for _, job := range trusted {
		if err := ignoreNotExist(addFile(archive, path.Join(jobsPart, job.ID), job.Path())); err != nil {
			return err
		}
	}
	for _, part := range []string{datadir.Models, datadir.Runs} {
		err := fs.WalkDir(os.DirFS(string(directory)), part, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				err = addFile(archive, name, directory.Path(name))
			}
			return ignoreNotExist(err)
		})
		if err != nil {
			return err
		}
	}
	return errors.Join(archive.SetComment(fmt.Sprintf(commentFormat, formatVersion)), archive.Close())
}

func addFile(archive *zip.Writer, name, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: info.ModTime()}
	header.SetMode(0o600)
	entry, err := archive.CreateHeader(header)
	if err == nil {
		_, err = io.Copy(entry, file)
	}
	return err
}
