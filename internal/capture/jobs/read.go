package jobs

import (
	"archive/zip"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/gcode"
)

var errSeveralPlates = errors.New("it holds several plates, and a printer does not always say which it prints: export each plate's sliced file by itself")

// isPlateNamed reports whether stem is the entry's with "-plate-N" appended, and the entry is an
// archive of that plate.
func (e Entry) isPlateNamed(stem string) bool {
	plate, ok := strings.CutPrefix(stem, e.stem+"-plate-")
	return ok && slices.Contains(listPlates(e.path), "Metadata/plate_"+plate+".gcode")
}

// listPlates returns nothing for a file that is not an archive.
func listPlates(path string) []string {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return nil
	}
	defer archive.Close()
	plates, _ := fs.Glob(archive, "Metadata/plate_*.gcode") // The pattern is valid.
	return plates
}

// CaptureOptions read only what a capture needs of a job, since a collector may hold a thousand.
var CaptureOptions = gcode.Options{KeepOnDisk: true, SkipTiming: true}

// Read reads the job of one print. Unwrapping its error drops the path.
func Read(path string, options gcode.Options) (*gcode.Job, error) {
	if len(listPlates(path)) > 1 {
		return nil, fmt.Errorf("%s: %w", path, errSeveralPlates)
	}
	return gcode.Open(path, options)
}
