package gcode_test

import (
	"bytes"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

type slicerFile struct {
	name                string
	flavor              gcode.Flavor
	layers, first, last int
	// stated is the slicer's filament length, or 0. flow is the M221 factor that it omits, and counted
	// selects the moves that it covers.
	stated, flow float64
	counted      int
}

const (
	allFilament = iota
	// printingMoves excludes retractions and stationary purging.
	printingMoves
	// partOnly leaves out purge lines too.
	partOnly
)

// Cura states mm³ for its volumetric jobs.
const area285 = math.Pi * 2.85 * 2.85 / 4

var slicerFiles = []slicerFile{
	{"bambustudio-a1mini.gcode.3mf", gcode.Marlin, 90, 1008, 13486, 932.21, 1, printingMoves},
	{"bambustudio-p1s-four-colours.gcode.gz", gcode.Marlin, 40, 726, 115329, 0, 1, allFilament},
	{"bambustudio-x1c-two-plates.gcode.3mf", gcode.Marlin, 128, 1195, 14763, 2227.86, 1, printingMoves},
	{"cura-firmware-retraction.gcode.gz", gcode.Marlin, 18, 125, 7817, 329.575, 1, partOnly},
	{"cura-marlin-dual.gcode.gz", gcode.Marlin, 11, 31, 2863, 29.397, 1, partOnly},
	{"cura-marlin-volumetric.gcode.gz", gcode.Marlin, 11, 25, 2426, 154.947 / area285, 1, allFilament},
	{"cura-reprap-relative.gcode.gz", gcode.RepRap, 25, 26, 18408, 273.87, 1, partOnly},
	{"cura-ultigcode-dual.gcode.gz", gcode.Marlin, 11, 24, 2845, (154 + 32) / area285, 1, allFilament},
	// ideaMaker counts its M221 factor twice.
	{"ideamaker.gcode.gz", gcode.Marlin, 54, 47, 8251, 422.7, 1 / 0.94, partOnly},
	{"kirimoto.gcode.gz", gcode.Klipper, 25, 95, 12139, 225.03, 1, partOnly},
	{"kisslicer-1.6.gcode.gz", gcode.Marlin, 18, 436, 12536, 298.83, 1, allFilament},
	{"kisslicer-2.0.gcode.gz", gcode.Marlin, 36, 531, 16034, 305.09, 1, allFilament},
	{"orcaslicer-klipper-calicat.gcode.gz", gcode.Klipper, 173, 154, 32307, 2126.98, 1, allFilament},
	{"orcaslicer-klipper-cube.gcode.gz", gcode.Klipper, 50, 145, 6042, 229.97, 1, allFilament},
	{"prusaslicer-2.6-cube.bgcode", gcode.Marlin, 120, 183, 25949, 986.61, 0.95, allFilament},
	{"prusaslicer-2.6-cube.gcode.gz", gcode.Marlin, 120, 183, 25949, 986.61, 0.95, allFilament},
	{"prusaslicer-2.8-cube.bgcode", gcode.Marlin, 31, 312, 2744, 252.22, 1, allFilament},
	{"prusaslicer-2.8-cube.gcode.gz", gcode.Marlin, 31, 312, 2744, 252.22, 1, allFilament},
	{"prusaslicer-arcs-screw.gcode.gz", gcode.Marlin, 139, 181, 31046, 1706.22, 1, allFilament},
	{"prusaslicer-benchy.gcode.gz", gcode.Marlin, 160, 293, 89040, 4282.06, 0.95, allFilament},
	{"prusaslicer-firmware-retraction.gcode.gz", gcode.Marlin, 18, 149, 9420, 368.7, 1, allFilament},
	{"prusaslicer-mk4-mmu3-box.bgcode", gcode.Marlin, 125, 1593, 10778, 2067.9, 1, partOnly},
	{"prusaslicer-vase.gcode.gz", gcode.Marlin, 334, 61, 11238, 2996.07, 1, allFilament},
	{"simplify3d-duet.gcode.gz", gcode.Marlin, 49, 212, 21445, 4375.5, 1, allFilament},
	// This one states 34.4 mm more for a second extruder, which it never uses.
	{"slic3r-1.2-duet.gcode.gz", gcode.Marlin, 77, 23, 26143, 1482.1, 1, allFilament},
	{"slic3r-1.3.gcode.gz", gcode.Marlin, 16, 28, 4746, 0, 1, allFilament},
	{"slic3r-pe-absolute-arcs-benchy.gcode.gz", gcode.Marlin, 240, 36, 32687, 4913.4, 1, allFilament},
	{"superslicer-klipper.gcode.gz", gcode.Klipper, 25, 651, 6739, 264.59, 1, allFilament},
}

func TestEverySlicer(t *testing.T) {
	for _, file := range slicerFiles {
		job := openShared(t, file.name)
		info := job.Info()
		if info.Flavor != file.flavor || info.Layers != file.layers || info.FirstLine != file.first || info.LastLine != file.last {
			t.Errorf("%s: %+v", file.name, info)
		}
		filament := info.Filament
		if file.counted != allFilament {
			filament = 0
			for _, c := range commands(t, job) {
				if c.Prints() && (file.counted == printingMoves || c.Line >= info.FirstLine && c.Line <= info.LastLine) {
					filament += c.Filament
				}
			}
		}
		if file.stated > 0 && math.Abs(filament/file.flow/file.stated-1) > 0.02 {
			t.Errorf("%s: %.1f mm of filament, where the slicer states %.1f", file.name, filament/file.flow, file.stated)
		}
	}
}

func TestTruncatedSlicerJobsAreRejected(t *testing.T) {
	testenv.SkipUnlessLong(t)
	for _, file := range slicerFiles {
		_, text := writePlainCopy(t, file.name)
		job := openShared(t, file.name)
		for _, c := range commands(t, job) {
			const snippetBytes = 1024
			if c.Line != file.first && c.Line != file.last || c.Offset <= snippetBytes {
				continue
			}
			for _, cut := range []int64{c.Offset, c.Offset + 5} {
				if _, err := gcode.FromBytes(text[:cut], gcode.Options{}); !errors.Is(err, gcode.ErrCutOff) {
					t.Errorf("%s, cut at byte %d in line %d: %v", file.name, cut, c.Line, err)
				}
			}
		}
	}
}

func TestRandomlyTruncatedSlicerJobsAreRejected(t *testing.T) {
	testenv.SkipUnlessLong(t)
	random := rand.New(rand.NewPCG(1, 1))
	for _, file := range slicerFiles {
		job := openShared(t, file.name)
		text, err := io.ReadAll(job.Text())
		if err != nil {
			t.Fatal(err)
		}
		// Past the end code, only some slicers show where their comments end.
		const shortest = 150
		last := len(bytes.Join(bytes.SplitAfter(text, []byte("\n"))[:file.last], nil))
		if at := bytes.LastIndex(text, []byte("_config = end")); at > 0 {
			assertCutOff(t, file.name, text[:at-random.IntN(5000)])
		}
		for range 8 {
			// Early truncations are the hardest to detect, and the fastest to test.
			cut := text[:shortest+int(math.Pow(float64(last-shortest), random.Float64()))]
			assertCutOff(t, file.name, cut)
			assertCutOff(t, file.name, cut[:bytes.LastIndexByte(cut, '\n')+1])
		}
	}
}

func assertCutOff(t *testing.T, name string, text []byte) {
	t.Helper()
	// A file cut before it names its slicer holds only comments.
	if _, err := gcode.FromBytes(text, gcode.Options{}); !errors.Is(err, gcode.ErrCutOff) && (len(text) > 500 || !errors.Is(err, gcode.ErrNotGCode)) {
		t.Errorf("%s, cut at byte %d: %v", name, len(text), err)
	}
}

func TestBinaryJobMatchesTextVersion(t *testing.T) {
	for _, name := range []string{"prusaslicer-2.6-cube", "prusaslicer-2.8-cube"} {
		if openShared(t, name+".bgcode").SHA256() != openShared(t, name+".gcode.gz").SHA256() {
			t.Errorf("%s: the texts differ", name)
		}
		data, err := os.ReadFile(testenv.Shared(t, "gcode", name+".bgcode"))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := gcode.FromBytes(data[:len(data)-9], gcode.Options{}); !errors.Is(err, gcode.ErrCutOff) {
			t.Errorf("%s, cut: %v", name, err)
		}
	}
}

func TestPlates(t *testing.T) {
	path := testenv.Shared(t, "gcode", "bambustudio-x1c-two-plates.gcode.3mf")
	if job, err := gcode.Open(path, gcode.Options{Plate: 2}); err != nil || job.Info().Bytes != 693233 {
		t.Error("plate 2 was not read:", err)
	}
	if _, err := gcode.Open(path, gcode.Options{Plate: 3}); err == nil || !strings.Contains(err.Error(), filepath.Base(path)) {
		t.Error("plate 3:", err)
	}
}
