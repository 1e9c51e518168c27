// Package datadir lays out the data directory, and keeps the recordings and model files in it.
package datadir

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2/maybe"

	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

// Directory is a data directory.
type Directory string

// DefaultDirectory returns the data directory to use when none is named.
func DefaultDirectory() Directory {
	if named := os.Getenv("TELLWATT_DATA"); named != "" {
		return Directory(named)
	}
	home, _ := os.UserHomeDir() // With no home, it lies in the working directory.
	return Directory(filepath.Join(home, ".tellwatt"))
}

// The parts of a data directory. The first five are what a restore makes.
const (
	Database = "tellwatt.db"
	Key      = "signing-key.pem"
	Runs     = "runs"
	Models   = "models"
	// RestoredJobs waits for the next start, which alone knows the directory of trusted jobs.
	RestoredJobs = "restored-jobs"

	NATS     = "nats"
	Spool    = "spool"
	HubJobs  = "hub-jobs"
	Scratch  = "scratch"
	lockFile = "lock"
)

// Path returns the path of something in the directory.
func (f Directory) Path(elements ...string) string {
	return filepath.Join(string(f), filepath.Join(elements...))
}

// Relative returns a path from the directory if it lies inside, so that it moves with it, or else a whole one.
func (f Directory) Relative(path string) (string, error) {
	directory, directoryErr := filepath.Abs(string(f))
	path, err := filepath.Abs(path)
	if inside, _ := filepath.Rel(directory, path); filepath.IsLocal(inside) {
		path = inside
	}
	return path, errors.Join(directoryErr, err)
}

// CheckHasDatabase returns an error unless a hub has kept its data in the directory.
func (f Directory) CheckHasDatabase() error {
	_, err := os.Stat(f.Path(Database))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s holds no server's data; name the directory with --data", f)
	}
	return err
}

// CheckEmpty returns an error unless each of these parts is absent, or an empty directory.
func (f Directory) CheckEmpty(parts ...string) error {
	for _, part := range parts {
		entries, err := os.ReadDir(f.Path(part))
		if errors.Is(err, fs.ErrPermission) {
			return err
		}
		if _, statErr := os.Lstat(f.Path(part)); statErr == nil && (err != nil || len(entries) > 0) {
			return fmt.Errorf("%s holds %s already, and tellwatt overwrites nothing; name an empty directory with --data", f, part)
		}
	}
	return nil
}

// Lock creates the directory if need be, and keeps other processes out until release is called.
func (f Directory) Lock() (release func() error, err error) {
	// These parts get cleared, and in a directory that is new to tellwatt they are someone else's.
	if _, err := os.Stat(f.Path(lockFile)); err != nil && f.CheckHasDatabase() != nil {
		if err := f.CheckEmpty(Scratch, NATS, Spool, HubJobs, RestoredJobs); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return nil, err
	}
	fileLock := flock.New(f.Path(lockFile))
	if free, err := fileLock.TryLock(); err != nil {
		return nil, err
	} else if !free {
		return nil, fmt.Errorf("another tellwatt is using %s; stop it, or name another directory with --data", f)
	}
	err = os.RemoveAll(f.Path(Scratch))
	for _, part := range []string{Runs, Models, Scratch} {
		err = errors.Join(err, os.MkdirAll(f.Path(part), 0o700))
	}
	if err != nil {
		return nil, errors.Join(err, fileLock.Unlock())
	}
	return fileLock.Unlock, nil
}

const modelExtension = ".model"

// ModelPath returns the path of the model file with this hash.
func (f Directory) ModelPath(hash string) string { return f.Path(Models, hash+modelExtension) }

// ModelsBefore returns the hashes of the model files that were last written before a time.
func (f Directory) ModelsBefore(cutoff time.Time) (hashes []string, err error) {
	entries, err := os.ReadDir(f.Path(Models))
	for _, entry := range entries {
		hash, isModel := strings.CutSuffix(entry.Name(), modelExtension)
		// A file that someone has put here by hand is not named by a hash.
		if info, err := entry.Info(); err == nil && isModel && len(hash) == 2*sha256.Size && info.ModTime().Before(cutoff) {
			hashes = append(hashes, hash)
		}
	}
	return hashes, err
}

// PutModel stores a model file and returns its hash.
func (f Directory) PutModel(data []byte) (string, error) {
	sum := sha256.Sum256(data)
	hash := hex.EncodeToString(sum[:])
	return hash, maybe.WriteFile(f.ModelPath(hash), data, 0o600)
}

// RunDirectory holds a run's recording and its signed record.
type RunDirectory string

// Run returns the directory of a stored run.
func (f Directory) Run(id string) RunDirectory { return RunDirectory(f.Path(Runs, id)) }

// Recording returns the path to give to fileio.Open.
func (r RunDirectory) Recording(kind recording.Kind) string {
	if kind == recording.Robot {
		return filepath.Join(string(r), fileio.RobotFileName)
	}
	return string(r)
}

// Files returns the directory's files.
func (r RunDirectory) Files() fs.FS { return os.DirFS(string(r)) }

// RedactPath returns an error's text without the directory's path on the server.
func (r RunDirectory) RedactPath(err error) string {
	return strings.NewReplacer(string(r)+string(filepath.Separator), "", string(r)+": ", "").Replace(err.Error())
}

// Remove deletes the directory.
func (r RunDirectory) Remove() error { return os.RemoveAll(string(r)) }

// WriteDraft writes a recording to a new directory in the scratch space.
func (f Directory) WriteDraft(header recording.Header, samples iter.Seq2[*recording.Sample, error]) (RunDirectory, error) {
	path, err := os.MkdirTemp(f.Path(Scratch), "run")
	if err != nil {
		return "", err
	}
	draft := RunDirectory(path)
	if err := writeRecording(draft.Recording(header.Kind), header, samples); err != nil {
		return "", errors.Join(err, draft.Remove())
	}
	return draft, nil
}

func writeRecording(path string, header recording.Header, samples iter.Seq2[*recording.Sample, error]) error {
	writer, err := fileio.Create(path, header)
	if err != nil {
		return err
	}
	for sample, err := range samples {
		if err == nil {
			err = writer.Write(sample)
		}
		if err != nil {
			return errors.Join(err, writer.Close())
		}
	}
	return writer.Close()
}

// CommitDraft puts a draft on the disk for good, as the run's recording, and returns its size.
func (f Directory) CommitDraft(draft RunDirectory, id string) (size int64, err error) {
	_, size, err = syncDraft(draft)
	if err != nil {
		return 0, err
	}
	if err := f.Run(id).Remove(); err != nil {
		return 0, err
	}
	if err := os.Rename(string(draft), string(f.Run(id))); err != nil {
		return 0, err
	}
	syncDirectory(string(f.Run(id)))
	syncDirectory(f.Path(Runs))
	return size, nil
}

// syncDirectory makes a directory's entries outlast a power cut, on the systems that need and allow it.
func syncDirectory(path string) {
	if directory, err := os.Open(path); err == nil {
		_ = directory.Sync()
		directory.Close()
	}
}

// syncDraft syncs each file of a draft, and returns the files and their total size.
func syncDraft(draft RunDirectory) (entries []os.DirEntry, size int64, err error) {
	if entries, err = os.ReadDir(string(draft)); err != nil {
		return nil, 0, err
	}
	for _, entry := range entries {
		fileSize, err := syncFile(filepath.Join(string(draft), entry.Name()))
		if err != nil {
			return nil, 0, err
		}
		size += fileSize
	}
	return entries, size, nil
}

func syncFile(path string) (size int64, err error) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), file.Sync()
}
