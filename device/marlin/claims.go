package marlin

import (
	"bytes"
	"math"
	"regexp"
	"strings"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/recording"
)

// firmwareState holds what the traffic has shown of the firmware's settings since its last reset.
type firmwareState struct {
	// speedFactor and flowFactor are NaN until a command sets them or the firmware reports them.
	speedFactor, flowFactor float64
	// fullDuty is the value of @: at full power: 127 in Marlin, and 255 in Repetier.
	fullDuty float64
	// output holds the lines since the last acknowledged command, which may be the response to M503.
	output    []byte
	config    *gcode.Config
	lastError string
}

func newFirmwareState() firmwareState {
	return firmwareState{speedFactor: math.NaN(), flowFactor: math.NaN(), fullDuty: 127}
}

var (
	dutyPattern        = regexp.MustCompile(`(?:^| )(B?)@: ?(\d+)`)
	speedReportPattern = regexp.MustCompile(`^FR:(\d+)%`)
	flowReportPattern  = regexp.MustCompile(`^(?:echo:)?E0 Flow: (\d+)%`)
	factorPattern      = regexp.MustCompile(`(?i)^M22[01] *S([\d.]+)$`)
)

// parseClaims returns the heater duties in a temperature report, with the factors in force.
func (f *firmwareState) parseClaims(report string) *recording.Claims {
	claims := recording.NewClaims()
	claims.SpeedFactor, claims.FlowFactor = f.speedFactor, f.flowFactor
	for _, match := range dutyPattern.FindAllStringSubmatch(report, 2) {
		duty, value := &claims.NozzleDuty, numberOrNaN(match[2])
		if match[1] == "B" {
			duty = &claims.BedDuty
		}
		if value > f.fullDuty && value <= 255 {
			f.fullDuty = 255
		}
		*duty = math.Round(value/f.fullDuty*1e4) / 1e4
	}
	return claims
}

// handleOutput takes a line from the firmware that is neither an ok nor a temperature report.
func (f *firmwareState) handleOutput(line string) {
	const maxOutputBytes = 16 << 10
	if len(f.output) < maxOutputBytes {
		f.output = append(append(f.output, line...), '\n')
	}
	if match := speedReportPattern.FindStringSubmatch(line); match != nil {
		f.speedFactor = numberOrNaN(match[1]) / 100
	} else if match := flowReportPattern.FindStringSubmatch(line); match != nil {
		f.flowFactor = numberOrNaN(match[1]) / 100
	} else if message, isError := strings.CutPrefix(line, "Error:"); isError && !strings.Contains(line, "Last Line") && !strings.HasPrefix(line, haltedError) {
		f.lastError = message + ". "
	}
}

// handleCommand takes an acknowledged command, and reports whether it changed a factor.
func (f *firmwareState) handleCommand(done command) (hasChanged bool) {
	code, output := done.code(), f.output
	f.output, f.lastError = f.output[:0], ""
	if code == "M503" {
		// Firmware that lacks M503 responds with no settings.
		f.config, _ = gcode.ParseConfig(bytes.NewReader(output))
	}
	if code != "M220" && code != "M221" || len(done.text) == len(code) {
		return false
	}
	// A form that restores a backup or names a tool leaves the factor unknown.
	factor := math.NaN()
	if match := factorPattern.FindStringSubmatch(done.text); match != nil {
		factor = numberOrNaN(match[1]) / 100
	}
	if code == "M220" {
		f.speedFactor = factor
	} else {
		f.flowFactor = factor
	}
	return true
}
