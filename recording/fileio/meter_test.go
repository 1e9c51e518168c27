package fileio_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/recording/fileio"
)

// readMeter reads rows that are separated by "|", and formats the readings that are not gaps.
func readMeter(t *testing.T, rows string, options fileio.Options) (readings, notices string, err error) {
	t.Helper()
	path := filepath.Join(writeFiles(t, map[string]string{"power.csv": strings.ReplaceAll(rows, "|", "\n") + "\n"}), "power.csv")
	log, err := fileio.ReadMeter(path, options)
	for _, reading := range log.Readings {
		if !math.IsNaN(reading.Value) {
			readings += fmt.Sprintf(" %g:%g", reading.Time, reading.Value)
		}
	}
	return strings.TrimSpace(readings), fmt.Sprint(log.Notices), err
}

func TestMeterTables(t *testing.T) {
	for name, c := range map[string]struct{ rows, expected, notice string }{
		"unit fused with the name": {"time,PowerkW|1,0.1|2,0.2", "1:100 2:200", ""},
		"unit as a suffix":         {"time,power_mw,total_wh|1,100000,5|2,200000,5", "1:100 2:200", ""},
		"unit in words":            {"time,Load (kilowatts)|1,0.1|2,0.2", "1:100 2:200", ""},
		"labels are not series":    {"time,watts,phase|1,100,heat|2,200,print", "1:100 2:200", ""},
		"unit column":              {"time,name,value,unit|1,plug,0.1,kW|2,plug,200,W", "1:100 2:200", ""},
		"interleaved series":       {"time,metric,value|1,voltage,230|1,power_kw,0.1|2,voltage,231|2,power_kw,0.2", "1:100 2:200", ""},
		"InfluxDB with two tables": {"#group,a|,_time,_value,_field|,1,230,voltage||#datatype,a|,_time,_value,_field|,1,100,power", "1:100", ""},
		"cell of another quantity": {"time,power|1,100 W|2,230 V|3,200 W", "1:100 3:200", "measures something else"},
		"spreadsheet errors":       {"time,watts|1,100|2,#DIV/0!|3,null|4,-|5,200", "1:100 5:200", "3 such values"},
		"error codes":              {"time,watts|1,100|2,65535|3,-9999|4,200", "1:100 4:200", "outside the range"},
		"summary rows":             {"time,watts|1,100|2,200|3,300|,600|Average,200", "1:100 2:200 3:300", "2 such rows"},
		"summed times":             {"time,watts|1e9,100|1000000001,200|2000000001,300", "1e+09:100 1.000000001e+09:200", "disagrees"},
		"one wrong time":           {"time,watts|1,100|2,100|99,7|3,200|4,200", "1:100 2:100 3:200 4:200", "disagrees"},
		"overlapping exports":      {"time,watts|1,10|2,20|3,30|4,40|2,20|3,30|4,40|5,50", "1:10 2:20 3:30 4:40 5:50", "sorted"},
		"times without seconds":    {"time,watts|0,10|60,20|60,30|120,40|120,50|180,60", "30:10 60:20 90:30 120:40 150:50 180:60", "spaced evenly"},
		"counter that resets":      {"time,Wh|0,50|36,51|72,52|108,53|144,54|180,0|216,1|252,2", "18:100 54:100 90:100 126:100 198:100 234:100", ""},
	} {
		t.Run(name, func(t *testing.T) {
			got, notices, err := readMeter(t, c.rows, fileio.Options{})
			if err != nil || got != c.expected || !strings.Contains(notices, c.notice) || (c.notice == "") != (notices == "[]") {
				t.Errorf("got %s, notices %s, %v; expected %s and %q", got, notices, err, c.expected, c.notice)
			}
		})
	}
}

func TestAmbiguousMeterTablesAreRejected(t *testing.T) {
	for rows, expected := range map[string]string{
		"time,power|1,0.008|2,0.31":                                    "--unit",
		"time,current_power|1,8000|2,24000":                            "--unit",
		"time,watts|1,80000|2,310000":                                  "--unit",
		"time,energy|0,1.0001|5,1.0002|10,1.0003|15,1.0004":            "--unit",
		"time,power (0.1 W)|1,1000":                                    "scale factor",
		"time,power (VA)|1,100":                                        "not power",
		"time,series,value|1,plug voltage,230":                         "one series",
		"time,device,power|1,a,100|1,b,200":                            "one series",
		"time,power L1,power L2|1,100,200":                             "one column",
		"time,watts|46095.375,8|46095.37506,8":                         "day numbers",
		"time,watts|0.375,8|0.37506,8":                                 "day numbers",
		"time,watts|1,10|2,10|3,10|4,10|5,10|1,20|2,20|3,20|4,20|5,20": "line 7",
		"time,watts|1,1,5|2,2,5|3,3":                                   "line 2: the row has 3 cells",
		"time,watts|2026-10-25 02:40,9|2026-10-25 02:50,9|2026-10-25 02:00,9|2026-10-25 02:10,9": "--timezone",
	} {
		if got, _, err := readMeter(t, rows, fileio.Options{}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %s, %v; expected an error with %q", rows, got, err, expected)
		}
	}
}

func TestOptionsSelectSeriesAndUnit(t *testing.T) {
	options := fileio.Options{Columns: map[string]string{"watts": "B"}, Unit: "kW"}
	if got, _, err := readMeter(t, "time,device,power|1,a,0.1|1,b,0.2", options); err != nil || got != "1:200" {
		t.Errorf("got %s, %v; expected 1:200", got, err)
	}
}

// A glitch is one to three rows at zero, at a stale value, or too high.
func TestCounterGlitchesNeverChangeThePower(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		initial, start, length := 1+random.IntN(2000), 3+random.IntN(20), 1+random.IntN(3)
		glitch := []int{0, initial, initial + 40 + random.IntN(50)}[random.IntN(3)]
		rows := "time,energy_wh"
		for i := range 30 {
			total := initial + i
			if i >= start && i < start+length {
				total = glitch
			}
			rows += fmt.Sprintf("|%d,%d", 36*i, total)
		}
		got, _, err := readMeter(t, rows, fileio.Options{})
		if count := strings.Count(got, ":"); err != nil || count < 15 || strings.Count(got+" ", ":100 ") != count {
			t.Fatalf("%s: got %s, %v; expected only 100 W", rows, got, err)
		}
	}
}
