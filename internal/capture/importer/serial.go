package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/marlin"
	"github.com/tellwatt/tellwatt/internal/capture"
	"github.com/tellwatt/tellwatt/internal/textfile/table"
	"github.com/tellwatt/tellwatt/recording"
)

const serialTimeLayout = "2006-01-02 15:04:05,000"

// readSerial reads OctoPrint's serial.log, whose direction markers changed in version 2.0.
func (m *importer) readSerial(path string) ([]capture.Logged, error) {
	if m.Zone == nil && m.meter != nil {
		// A wrong guess would pair the print with another hour's power, and look like tampering.
		return nil, fmt.Errorf("%s: its times are local ones: give OctoPrint's --timezone, such as Europe/Berlin, Local or UTC", path)
	}
	var log []capture.Logged
	var now float64
	// isUploading is set while OctoPrint copies a file to the SD card, which looks like a print.
	isUploading := false
	emit := func(reading device.Reading) {
		if _, isPrinter := reading.(device.Printer); isPrinter {
			log = append(log, capture.Logged{Time: now, Reading: reading})
		}
	}
	fromHost, fromPrinter := marlin.NewLogDecoder(emit)
	err := m.forEachLine(path, func(line string) error {
		timestamp, message, _ := strings.Cut(line, " - ")
		wall, err := time.Parse(serialTimeLayout, timestamp)
		if err != nil {
			return nil //nolint:nilerr // The line continues the previous message.
		}
		if now, err = resolveNextTime(now, toUnixSeconds(wall), cmp.Or(m.Zone, time.UTC)); err != nil {
			return err
		}
		switch direction, text, _ := strings.Cut(message, " "); {
		case direction == "Changing":
			if change := stateChange.FindStringSubmatch(message); change != nil {
				isUploading = strings.Contains(change[2], "file to SD") || isUploading && change[1] == "Finishing"
				reading := device.NewPrinter()
				if reading.State = octoPrintStates[change[1]]; !isUploading && reading.State != recording.Unannounced {
					emit(reading)
				}
			}
		case isUploading:
		case direction == "Send:" || direction == ">>>":
			fromHost([]byte(text + "\n"))
		case direction == "Recv:" || direction == "<<<":
			fromPrinter([]byte(text + "\n"))
		}
		if len(log) > maxReadings {
			return errTooManyReadings
		}
		return nil
	})
	return log, err
}

// resolveNextTime converts a local time that follows previous. In the hour that occurs twice as
// daylight saving time ends, it takes the first occurrence that is not before previous.
func resolveNextTime(previous, wall float64, zone *time.Location) (float64, error) {
	// Two threads write the log, so lines can be slightly out of order.
	const maxReorderSeconds = 60
	at, later, ok := table.ResolveLocalTime(wall, zone, "")
	if at < previous-maxReorderSeconds {
		at = later
	}
	switch {
	case !ok:
		return 0, fmt.Errorf("this time does not exist in the zone %s; check --timezone", zone)
	case at < previous-maxReorderSeconds:
		return 0, fmt.Errorf("time steps back by %.0f s; check --timezone, or import the log in two parts", previous-at)
	}
	return max(at, previous), nil
}

var octoPrintStates = map[string]recording.State{
	"Starting": recording.Running, "Printing": recording.Running, "Resuming": recording.Running,
	"Pausing": recording.Paused, "Paused": recording.Paused, "Finishing": recording.Finished,
	"Cancelling": recording.Stopped, "Error": recording.Stopped, "Offline": recording.Stopped,
}

// stateChange captures the first word of the new state, and the rest.
var stateChange = regexp.MustCompile(`^Changing monitoring state from ["'].*?["'] to ["'](\w+)(.*)`)
