package fileio

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/textfile"
)

// The files of a printer's recording, by the stems of their names.
const (
	jobStem     = "job"
	hostJobStem = "host"
	powerStem   = "power"
	printerStem = "printer"
)

const configExtension = ".cfg"

var (
	tableExtensions = []string{".csv", ".tsv", ".txt", ".xlsx"}
	jobExtensions   = []string{".gcode", ".bgcode", ".gcode.3mf", ".3mf", ".gco"}
)

// directoryIndex finds the files of a printer's recording and keeps the first error.
type directoryIndex struct {
	path    string
	entries []os.DirEntry
	err     error
}

// findFile returns the path of the file with this stem, in any letter case and gzipped or not, or "".
func (f *directoryIndex) findFile(stem string, extensions []string) string {
	found := ""
	for _, entry := range f.entries {
		extension, ok := strings.CutPrefix(strings.TrimSuffix(strings.ToLower(entry.Name()), ".gz"), stem)
		if !ok || !slices.Contains(extensions, extension) {
			continue
		}
		if found != "" && f.err == nil {
			f.err = fmt.Errorf("%s: it holds both %s and %s; keep one", f.path, filepath.Base(found), entry.Name())
		}
		found = filepath.Join(f.path, entry.Name())
	}
	return found
}

// openJob opens the job with this stem, or returns nil.
func (f *directoryIndex) openJob(stem string) *gcode.Job {
	path := f.findFile(stem, jobExtensions)
	if path == "" || f.err != nil {
		return nil
	}
	var openJob *gcode.Job
	openJob, f.err = gcode.Open(path, gcode.Options{})
	return openJob
}

// readConfig parses printer.cfg. It returns nil if the file is absent.
func (f *directoryIndex) readConfig() (*gcode.Config, error) {
	path := f.findFile(printerStem, []string{configExtension})
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	text, err := textfile.Decompress(file)
	if err != nil {
		return nil, err
	}
	return gcode.ParseConfig(text)
}
