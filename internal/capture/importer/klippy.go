package importer

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/capture"
	"github.com/tellwatt/tellwatt/recording"
)

// klippyParser reads a klippy.log. Only its Stats lines have a time, which is the computer's uptime.
type klippyParser struct {
	zone *time.Location
	// sessions has one element for each start of Klipper. The last is the current one.
	sessions     []*klippySession
	readingCount int
	uptime       float64
	state        recording.State

	// rolloverTime is that of a rollover line that no Stats line has followed yet, or 0.
	// linesSinceRollover counts the lines after it, up to the start of a print.
	rolloverTime       float64
	linesSinceRollover int
	isPrintStarting    bool

	// endIndex is the index in the session's readings at which the file last stopped running.
	endIndex int
	config   *gcode.Config
	// configDump is non-nil inside the configuration that Klipper logs at each start and rollover.
	configDump *strings.Builder
	configErr  error
}

func (m *importer) readKlippy(path string) ([]capture.Logged, error) {
	p := &klippyParser{zone: m.Zone, sessions: []*klippySession{{bootTime: math.NaN()}}}
	if err := m.forEachLine(path, p.parseLine); err != nil {
		return nil, err
	}
	if p.readingCount == 0 {
		m.addNote("%s has no Stats lines, so the printer was idle.", path)
	}
	if p.configErr != nil {
		m.addNote("%s: a configuration was left out: %v.", path, p.configErr)
	}
	return m.dateSessions(path, p.sessions)
}

func (p *klippyParser) currentSession() *klippySession { return p.sessions[len(p.sessions)-1] }

func (p *klippyParser) parseLine(line string) error {
	switch {
	case strings.HasPrefix(line, "Stats "):
		p.parseStatsLine(line)
	case strings.HasPrefix(line, "Start printer at "):
		return p.parseStartLine(line)
	case line == "===== Config file =====":
		p.configDump = new(strings.Builder)
	case p.configDump != nil:
		p.parseConfigLine(line)
	case strings.HasPrefix(line, "=============== Log rollover at "):
		p.parseRolloverLine(line)
		return nil
	case strings.Contains(line, " SD card print"):
		p.parseSDCardLine(line)
	}
	if !p.isPrintStarting {
		p.linesSinceRollover++
	}
	if p.readingCount > maxReadings {
		return errTooManyReadings
	}
	return nil
}

func (p *klippyParser) parseConfigLine(line string) {
	if line != "=======================" && p.configDump.Len() <= gcode.MaxConfigBytes {
		p.configDump.WriteString(line + "\n")
		return
	}
	var err error
	p.config, err = gcode.ParseConfig(strings.NewReader(p.configDump.String()))
	p.configDump, p.configErr = nil, cmp.Or(p.configErr, err)
}

// parseRolloverLine reads the local time of the next line: Klipper rotates its log when it writes
// the first line after midnight.
func (p *klippyParser) parseRolloverLine(line string) {
	if p.zone == nil {
		return
	}
	if at, err := time.ParseInLocation("Log rollover at "+time.ANSIC, strings.Trim(line, "= "), p.zone); err == nil {
		// The time is truncated to whole seconds.
		p.rolloverTime, p.linesSinceRollover, p.isPrintStarting = toUnixSeconds(at)+0.5, 0, false
	}
}

func (p *klippyParser) parseSDCardLine(line string) {
	var offset int64
	verb, position, _ := strings.Cut(line, " SD card print")
	if _, err := fmt.Sscanf(position, " (position %d)", &offset); err != nil && verb != "Finished" {
		return
	}
	switch verb {
	case "Finished":
		p.endPrint(recording.Finished)
	case "Exiting":
		// This line also follows "Finished", and then holds the size of the file.
		p.endPrint(recording.Stopped)
		p.updateEnd(func(end *device.Printer) { end.Offset = cmp.Or(end.Offset, offset) })
	case "Starting":
		p.isPrintStarting = true
		if offset > 0 && p.state == recording.Stopped {
			p.updateEnd(func(end *device.Printer) { end.State = recording.Paused })
		}
	}
}

// endPrint adds a change of state at the time of the last Stats line, if a file is running.
func (p *klippyParser) endPrint(state recording.State) {
	if p.state == recording.Running {
		reading := device.NewPrinter()
		p.state, reading.State, p.endIndex = state, state, len(p.currentSession().readings)
		p.addReading(reading)
	}
}

// updateEnd modifies the reading that endPrint added, if no file has run since.
func (p *klippyParser) updateEnd(update func(*device.Printer)) {
	if p.state == recording.Stopped || p.state == recording.Finished {
		logged := &p.currentSession().readings[p.endIndex]
		end := logged.Reading.(device.Printer)
		update(&end)
		logged.Reading = end
	}
}

func (p *klippyParser) parseStartLine(line string) error {
	var unixTime, uptime float64
	if _, err := fmt.Sscanf(line[max(strings.LastIndexByte(line, '('), 0):], "(%f %f)", &unixTime, &uptime); err != nil || !isValidTime(unixTime) || !isValidTime(uptime) {
		return errors.New("the start line has no usable time")
	}
	// A file cannot be resumed after a restart.
	p.endPrint(recording.Stopped)
	p.state, p.config, p.configDump, p.rolloverTime = recording.Unannounced, nil, nil, 0
	next := &klippySession{bootTime: unixTime - uptime}
	// A Raspberry Pi starts with the time of its last shutdown, until the network corrects it.
	const maxClockSyncSeconds = 120
	if uptime < maxClockSyncSeconds {
		next.dating = datedAtBoot
	}
	// The same boot also dates the first session, unless that contradicts its rollover.
	if first := p.currentSession(); len(p.sessions) == 1 && uptime >= p.uptime &&
		(math.IsNaN(first.bootTime) || first.dating == datedByEarlierRollover && next.bootTime > first.bootTime-2) {
		first.bootTime, first.dating = next.bootTime, next.dating
	}
	p.sessions = append(p.sessions, next)
	return nil
}

func (p *klippyParser) parseStatsLine(line string) {
	uptimeText, fields, _ := strings.Cut(line[len("Stats "):], ": ")
	uptime, err := strconv.ParseFloat(uptimeText, 64)
	if err != nil || !isValidTime(uptime) {
		return
	}
	// Stats lines are written each second while a file runs, but not while the printer is idle.
	if session := p.currentSession(); p.rolloverTime > 0 && (math.IsNaN(session.bootTime) || session.dating != datedExactly && p.linesSinceRollover == 0) {
		if session.bootTime, session.dating = p.rolloverTime-uptime, datedExactly; p.linesSinceRollover > 0 {
			session.dating = datedByEarlierRollover
		}
	}
	p.uptime, p.rolloverTime, p.configDump = uptime, 0, nil
	reading, isRunning := parseStatsFields(fields)
	if isRunning && p.state != recording.Running {
		p.state, reading.State = recording.Running, recording.Running
	}
	p.addReading(reading)
}

// parseStatsFields also reports whether a file is running. A word that ends in a colon starts a group.
func parseStatsFields(fields string) (reading device.Printer, isRunning bool) {
	reading, claims, group := device.NewPrinter(), recording.NewClaims(), ""
	for word := range strings.FieldsSeq(fields) {
		key, text, isValue := strings.Cut(word, "=")
		var temperature, target, duty *float64
		switch {
		case !isValue:
			group = word
			continue
		case key == "sd_pos":
			reading.Offset, _ = strconv.ParseInt(text, 10, 64)
			isRunning = true
			continue
		case group == "extruder:":
			temperature, target, duty = &reading.Nozzle, &reading.NozzleTarget, &claims.NozzleDuty
		case group == "heater_bed:":
			temperature, target, duty = &reading.Bed, &reading.BedTarget, &claims.BedDuty
		default:
			continue
		}
		const maxCelsius = 2000
		switch value, err := strconv.ParseFloat(text, 64); {
		case err != nil || !(math.Abs(value) < maxCelsius):
		case key == "temp" && value != 0: // It is 0 until the sensor is first read.
			*temperature = value
		case key == "target":
			*target = value
		case key == "pwm" && value >= 0 && value <= 1:
			*duty, reading.Claims = value, claims
		}
	}
	return reading, isRunning
}

func (p *klippyParser) addReading(reading device.Printer) {
	session := p.currentSession()
	reading.Config = p.config
	session.readings = append(session.readings, capture.Logged{Time: p.uptime, Reading: reading})
	p.readingCount++
}

func toUnixSeconds(t time.Time) float64 { return float64(t.UnixMicro()) / 1e6 }
