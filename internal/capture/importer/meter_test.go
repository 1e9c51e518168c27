package importer_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/internal/capture/importer"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/internal/textfile/table"
	"github.com/tellwatt/tellwatt/recording"
)

// baseTime is 2026-03-01 09:00:00 UTC.
const baseTime = 1772355600

func loadBerlinFormat(t *testing.T) table.Format {
	t.Helper()
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	return table.Format{Zone: zone}
}

func TestMeterExports(t *testing.T) {
	history := func(rows ...string) string {
		text := "entity_id,state,last_changed\n"
		for _, row := range rows {
			text += "sensor." + strings.Replace(row, "@", ",2026-03-01T", 1) + ".000Z\n"
		}
		return text
	}
	changes := history("humidity,on@09:00:01", "plug_power,64.2@08:00:00", "plug_power,70.1@09:00:00",
		"plug_power,100@09:00:01", "plug_power,101@09:00:02", "plug_power,102@09:00:05", "plug_power,unavailable@09:00:08",
		"plug_power,103@09:00:20", "plug_power,104@09:00:21", "plug_power_factor,0.9@09:00:03")
	for _, c := range []struct {
		name, text string
		options    importer.Options
		expected   string
	}{
		{"changes are held, but not into an outage", changes, importer.Options{}, "1:100 2:101 3:101 4:101 5:102 20:103 21:104"},
		{"picked entity in kW", changes, importer.Options{Pick: "sensor.plug_power_factor", Unit: "kW"}, "3:900"},
		{"counter with a reset", history("energy,1@09:01:00", "energy,1.001@09:02:00", "energy,0@09:03:00", "energy,0.002@09:04:00"), importer.Options{}, "90:60 210:120"},
		{
			"Shelly, out of order and twice", "Date/time UTC,Active energy Wh (A),Returned energy Wh (A)\n" +
				"2026-03-01 10:00,2,0\n2026-03-01 10:01,1,0\n2026-03-01 09:00,30,0\n2026-03-01 09:10,20,0\n2026-03-01 10:00,2,0\n2026-03-01 10:01,1,0\n",
			importer.Options{Format: loadBerlinFormat(t)}, "300:180 900:120 3630:120 3690:60",
		},
		{"Shelly Pro", "timestamp,total_act_energy,total_act_ret_energy,max_act_power\n1772355600,2,0,9\n1772355660,1,0,9\n", importer.Options{}, "30:120 90:60"},
		{"any table", "Timestamp;Power (kW)\n2026-03-01 10:00:01;0,12\n2026-03-01 10:00:02;0,13\n", importer.Options{Format: loadBerlinFormat(t)}, "1:120 2:130"},
	} {
		runs, _ := importRuns(t, c.options, writeFiles(t, c.text)...)
		var got []string
		for _, sample := range filterSamples(runs[0], recording.Meter) {
			got = append(got, fmt.Sprintf("%g:%g", sample.Time-baseTime, sample.Watts))
		}
		if len(runs) != 1 || strings.Join(got, " ") != c.expected || !runs[0].MeterOnly {
			t.Errorf("%s: got %v, expected %s", c.name, got, c.expected)
		}
	}
}

func TestRealMeterExports(t *testing.T) {
	for _, c := range []struct {
		name    string
		options importer.Options
		runs    int
		// time and watts are a reading that the first recording must have.
		time, watts float64
	}{
		{"homeassistant-washing-machine-power", importer.Options{}, 4, 1758126801.118, 49.336},
		{"homeassistant-washing-machine-power", importer.Options{Whole: true}, 1, 1758125043.154, 0.3},
		{"homeassistant-energy-counter", importer.Options{}, 1, 1672576256, 0},
		{"shelly-3em-energy", importer.Options{}, 1, 1736553900, 6 * 30.7},
	} {
		runs, _ := importRuns(t, c.options, testenv.Shared(t, "real-printers", c.name+".csv.gz"))
		found := false
		for _, sample := range filterSamples(runs[0], recording.Meter) {
			found = found || sample.Time == c.time && math.Abs(sample.Watts-c.watts) < 1e-6
		}
		if len(runs) != c.runs || !found {
			t.Errorf("%s: %d recordings; the reading was found: %t", c.name, len(runs), found)
		}
	}
}
