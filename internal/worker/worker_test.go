package worker

import (
	"fmt"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
)

func TestPartitionIsEvenAndOnlyFailedWorkersMachinesMove(t *testing.T) {
	counts := map[string]int{}
	for i := range 900 {
		machine := fmt.Sprint("printer-", i)
		before, after := selectOwner(machine, []string{"a", "b", "c"}), selectOwner(machine, []string{"a", "c"})
		if counts[before]++; before != "b" && after != before {
			t.Errorf("%s moved from %s to %s", machine, before, after)
		}
	}
	for _, worker := range []string{"a", "b", "c"} {
		if count := counts[worker]; count < 250 || count > 350 {
			t.Errorf("%s has %d of 900", worker, count)
		}
	}
}

func TestReportedFindingSuppressesOnlyItsOwnRepeat(t *testing.T) {
	var reported reportedFindings
	old := detect.Alert{Cause: detect.Bed, Since: 100, Time: 110}
	reported.add([]detect.Alert{old, old}, []detect.Notice{{Kind: "pause", Time: 100}})
	for _, test := range []struct {
		name     string
		alert    detect.Alert
		expected bool
	}{
		{"another cause", detect.Alert{Cause: detect.Nozzle, Since: 100, Time: 110}, false},
		{"a later change", detect.Alert{Cause: detect.Bed, Since: 900, Time: 910}, false},
		{"the same change, detected later", detect.Alert{Cause: detect.Bed, Since: 120, Time: 400}, true},
		{"a second change", old, false},
	} {
		if got := reported.removeMatch(summarizeAlert(test.alert)); got != test.expected {
			t.Errorf("%s: matched is %v", test.name, got)
		}
	}
}
