package fileio

import (
	"fmt"
	"math"
	"path/filepath"
	"time"
)

// compareClocks returns an error if the two tables differ by a time zone offset, which would look
// like a printer that lies. If they do not overlap for another reason, it drops the host's table.
func (p *printerReader) compareClocks(meterPath string) error {
	const (
		halfHour, quarterHour = 1800, 900
		maxZoneOffset         = 26 * 3600
		// toleranceSeconds allows for two loggers that were started and stopped by hand.
		toleranceSeconds = 180
	)
	host, err := openHostStream(p.hostPath, p.options)
	if err != nil {
		return err
	}
	defer host.rows.Close()
	first, last := p.meter.Readings[0].Time, p.meter.Readings[len(p.meter.Readings)-1].Time
	if !host.next() || math.Abs(host.firstTime-first) < toleranceSeconds {
		return nil
	}
	for host.next() {
	}
	startOffset, endOffset := host.firstTime-first, host.lastTime-last
	zoneOffset := math.Round(startOffset/quarterHour) * quarterHour
	if math.Abs(zoneOffset) >= halfHour && math.Abs(zoneOffset) <= maxZoneOffset && math.Abs(startOffset-zoneOffset) < toleranceSeconds && math.Abs(endOffset-zoneOffset) < toleranceSeconds {
		return fmt.Errorf("%s and %s: the clocks differ by %g h, which looks like a time zone; dates without a zone are read as UTC unless --timezone names another",
			meterPath, filepath.Base(p.hostPath), math.Abs(zoneOffset)/3600)
	}
	if host.firstTime > last || first > host.lastTime {
		p.addNotice("clock", fmt.Sprintf("The clocks do not overlap: %s runs %s and %s %s. Only the meter was checked (if that is a time zone, see --timezone).",
			filepath.Base(meterPath), FormatSpan(first, last), filepath.Base(p.hostPath), FormatSpan(host.firstTime, host.lastTime)))
		p.hostPath = ""
	}
	return nil
}

// FormatSpan formats an interval in Unix seconds for a message.
func FormatSpan(start, end float64) string {
	format := func(seconds float64) string { return time.Unix(int64(seconds), 0).UTC().Format(time.DateTime) }
	return fmt.Sprintf("from %s to %s UTC", format(start), format(end))
}
