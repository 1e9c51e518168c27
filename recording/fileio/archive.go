package fileio

import (
	"archive/zip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/recording"
)

// RobotFileName names a robot's recording in a directory or zip file that the server hands out.
const RobotFileName = "robot.csv"

// Past its first 256 MiB, a zip file may unpack to 200 times its size. That is far above real recordings.
const (
	uncheckedZipBytes   = 256 << 20
	maxCompressionRatio = 200
)

// OpenZip opens a backup or a run's download, unless it unpacks to far more than either could.
func OpenZip(path string) (*zip.ReadCloser, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	archive, err := zip.OpenReader(path)
	if err != nil {
		return nil, err
	}
	// The reader limits each entry to the size that it declares.
	remaining := uncheckedZipBytes + maxCompressionRatio*uint64(info.Size())
	for _, file := range archive.File {
		if file.UncompressedSize64 > remaining {
			archive.Close()
			return nil, fmt.Errorf("it unpacks to more than %d times its size", maxCompressionRatio)
		}
		remaining -= file.UncompressedSize64
	}
	return archive, nil
}

// openPath chooses the reader for a zip file, a directory or a robot's file.
func openPath(path string, isDirectory bool, options Options) (*Recording, error) {
	robotPath := filepath.Join(path, RobotFileName)
	switch _, err := os.Stat(robotPath); {
	case err == nil:
		return openRobot(robotPath, options)
	case isDirectory:
		return openPrinter(path, options)
	case strings.EqualFold(filepath.Ext(path), ".zip"):
		return openArchive(path, options)
	}
	return openRobot(path, options)
}

// openArchive extracts the zip file again for each pass, because a Recording has no Close.
func openArchive(path string, options Options) (*Recording, error) {
	opened := &Recording{path: path}
	opened.read = func(yield func(*recording.Sample) bool) (notices []recording.Notice, err error) {
		err = withExtracted(path, options, func(extracted *Recording) (err error) {
			notices, err = extracted.read(yield)
			return err
		})
		return notices, err
	}
	err := withExtracted(path, options, func(extracted *Recording) error {
		opened.Header = extracted.Header
		return nil
	})
	if err != nil {
		return nil, err
	}
	return opened, nil
}

func withExtracted(path string, options Options, use func(*Recording) error) error {
	archive, err := OpenZip(path)
	if err != nil {
		return WithPath(path, err)
	}
	defer archive.Close()
	temporary, err := os.MkdirTemp("", "tellwatt-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temporary)
	if err := os.CopyFS(temporary, archive); err != nil {
		return WithPath(path, err)
	}
	// A file manager zips the directory itself, and macOS adds one for metadata.
	directory := temporary
	entries, _ := os.ReadDir(temporary)
	if entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return e.Name() == "__MACOSX" }); len(entries) == 1 && entries[0].IsDir() {
		directory = filepath.Join(temporary, entries[0].Name())
	}
	extracted, err := openPath(directory, true, options)
	if err == nil {
		err = use(extracted)
	}
	if err != nil {
		return errors.New(strings.ReplaceAll(err.Error(), temporary, path))
	}
	return nil
}
