package jobs

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

// tower has ten layers that are all the same but for their height.
func tower(width int) string {
	text := "M140 S60\nM109 S200\nG28\nM83\n"
	for layer := 1; layer <= 10; layer++ {
		text += fmt.Sprintf(";LAYER_CHANGE\nG1 Z%.1f F600\nG92 E0\n", 0.2*float64(layer))
		for move := range 40 {
			text += fmt.Sprintf("G1 X%d Y%d E0.5\n", 50+width*(move%2), 50+move)
		}
	}
	return text + "M104 S0\nM84\n"
}

func parse(text string) *gcode.Job {
	return testenv.Must(gcode.FromBytes([]byte(text), gcode.Options{}))
}

// add stores jobs a minute apart, since file times can be coarse.
func add(t *testing.T, store *Store, name, text string) string {
	entry := testenv.Must(store.Add(name, strings.NewReader(text)))
	when := time.Now().Add(time.Duration(len(testenv.Must(store.List()))-100) * time.Minute)
	if err := os.Chtimes(store.Path(entry.ID), when, when); err != nil {
		t.Fatal(err)
	}
	return entry.ID
}

func TestAPrintIsMatchedByNameAndThenContent(t *testing.T) {
	store := Open(t.TempDir())
	old, other := add(t, store, "My Part.gcode", tower(5)), add(t, store, "other", tower(90))
	newest := add(t, store, `C:\prints\My Part.gcode`, tower(200))
	for name, c := range map[string]struct {
		claim    Claim
		expected string
	}{
		"the newest version":       {Claim{File: "sub/my_part.bgcode"}, newest},
		"by size":                  {Claim{File: "My Part", Bytes: int64(len(tower(5)))}, old},
		"by content":               {Claim{File: "My Part.gcode", Copy: parse(tower(5))}, old},
		"by commands":              {Claim{File: "My Part.gcode", Copy: parse("; labelled\nM73 P0\n" + tower(5))}, old},
		"an altered copy":          {Claim{File: "My Part.gcode", Copy: parse(tower(6))}, newest},
		"another job, as this one": {Claim{File: "My Part.gcode", Copy: parse(tower(90))}, newest},
		"renamed":                  {Claim{File: "OTHER~1.GCO", Copy: parse(tower(90))}, other},
		"unknown":                  {Claim{File: "x.gcode", Bytes: int64(len(tower(5))), Copy: parse(tower(6))}, ""},
		"unnamed":                  {Claim{}, ""},
	} {
		got := ""
		if trusted := testenv.Must(store.Match(c.claim)); trusted != nil {
			got = trusted.ID
		}
		if got != c.expected {
			t.Errorf("%s: %q, expected %q", name, got, c.expected)
		}
	}
}

func TestAddStoresOnlyGCodeInsideTheDirectory(t *testing.T) {
	top := t.TempDir()
	store := Open(filepath.Join(top, "jobs"))
	for name, text := range map[string]string{"a.gcode": "", "b.gcode": "\x89PNG\r\n\x1a\n\x00\x00", "..": tower(5), "a\nb": tower(5), "": tower(5)} {
		if _, err := store.Add(name, strings.NewReader(text)); err == nil || strings.Contains(err.Error(), ".adding") {
			t.Errorf("%q: %v", name, err)
		}
	}
	if left := testenv.Must(os.ReadDir(store.Dir())); len(left) > 0 {
		t.Errorf("%v was left behind", left)
	}
	add(t, store, "../../.up.gcode", tower(5))
	add(t, store, "up.gcode", tower(6))
	if removed := testenv.Must(store.Remove("up.gcode")); len(removed) != 2 || len(testenv.Must(os.ReadDir(top))) != 1 || len(testenv.Must(os.ReadDir(store.Dir()))) > 0 {
		t.Errorf("removed %v", removed)
	}
	if _, err := store.Find("../jobs"); !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v", err)
	}
}

func TestAnArchiveMustHoldOnePlate(t *testing.T) {
	for name, expected := range map[string]error{"bambustudio-a1mini.gcode.3mf": nil, "bambustudio-x1c-two-plates.gcode.3mf": errSeveralPlates} {
		if _, err := Read(testenv.Shared(t, "gcode", name), CaptureOptions); !errors.Is(err, expected) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestJobsWithEqualPrefixAreNotIdentified(t *testing.T) {
	store, commands := Open(t.TempDir()), strings.Split(tower(5), "\n")[:100]
	expected := add(t, store, "low", tower(5))
	add(t, store, "wide", tower(90))
	if got := testenv.Must(store.Identify(commands)); got == nil || got.ID != expected {
		t.Errorf("got %v", got)
	}
	add(t, store, "tall", tower(5)+"G1 Z50\n")
	if got := testenv.Must(store.Identify(commands)); got != nil {
		t.Errorf("got %v", got.ID)
	}
}

func TestCoarseProgressMapsToALowerBoundLine(t *testing.T) {
	job := parse(tower(5))
	locator, reading := testenv.Must(NewLocator(job, nil)), device.NewPrinter()
	if line := locator.Line(reading); line != 0 {
		t.Errorf("no progress is line %d", line)
	}
	reading.Percent, reading.Layer = 45, 5
	byPercent := locator.Line(reading)
	reading.Layer = 6
	if byLayer := locator.Line(reading); job.LayerAtLine(byPercent) != 5 || byPercent <= job.LineAtLayer(5) || byLayer != job.LineAtLayer(6) {
		t.Errorf("lines %d and %d", byPercent, byLayer)
	}
}

// A host may join late, add commands of its own and skip stretches. The follower then falls silent
// for a while, but never gives a wrong line or calls a command foreign.
func TestFollowerNeverReturnsAWrongLine(t *testing.T) {
	job, lines := parse(tower(5)), strings.Split(tower(5), "\n")
	extras := []string{"M105", "M117 Layer 3", "M220 S100", "G91", "G1 X0 Y0 F3000", "G1 E-2", "M106 S255"}
	for seed := range uint64(200) {
		random, follower := rand.New(rand.NewPCG(seed, 0)), testenv.Must(NewFollower(job))
		for i := random.IntN(200); i < len(lines); i++ {
			if random.IntN(60) == 0 {
				if line, _ := follower.Line(extras[random.IntN(len(extras))]); line != 0 {
					t.Fatalf("seed %d: an extra command has line %d", seed, line)
				}
			}
			if random.IntN(100) == 0 && i < 300 {
				i += 1 + random.IntN(30)
			}
			if line, fit := follower.Line(strings.ToLower(lines[i])); line != 0 && line != i+1 || fit == Foreign {
				t.Fatalf("seed %d: line %d is taken for %d (fit %v)", seed, i+1, line, fit)
			}
		}
		if !follower.Done() {
			t.Fatalf("seed %d: the end was not seen", seed)
		}
	}
}

func TestConcurrentMatchesShareAJobAndSeeNewEntries(t *testing.T) {
	store := Open(t.TempDir())
	add(t, store, "common.gcode", tower(1))
	common := testenv.Must(store.Find("common.gcode"))
	var printers sync.WaitGroup
	for i := range 20 {
		printers.Go(func() {
			if found := testenv.Must(store.Match(Claim{File: "common"})); found.Job != common.Job {
				t.Error("a job in use was read again")
			}
			ownInfo := testenv.Must(store.Add(fmt.Sprint("own-", i), strings.NewReader(tower(i))))
			if found := testenv.Must(store.Match(Claim{File: ownInfo.Name})); found == nil || found.ID != ownInfo.ID {
				t.Errorf("%s was matched to %v", ownInfo.ID, found)
			}
		})
	}
	printers.Wait()
	if err := os.WriteFile(common.Path(), []byte(tower(2)), 0o600); err != nil {
		t.Fatal(err)
	}
	if testenv.Must(store.Find("common.gcode")).Job.SHA256() == common.Job.SHA256() {
		t.Error("a job that was rewritten was not read again")
	}
}
