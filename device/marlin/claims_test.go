package marlin

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/device"
)

// lastReading plays lines that are joined by |, of which the host's start with >.
func lastReading(dialogue string) (last device.Printer) {
	fromHost, fromPrinter := NewLogDecoder(func(reading device.Reading) { last = reading.(device.Printer) })
	for line := range strings.SplitSeq(dialogue, "|") {
		if command, isHost := strings.CutPrefix(line, ">"); isHost {
			fromHost([]byte(command + "\n"))
		} else {
			fromPrinter([]byte(line + "\n"))
		}
	}
	return last
}

func TestClaims(t *testing.T) {
	const report = " T:209.80 /210.00 B:60.10 /60.00 @:127 B@:0"
	for dialogue, expected := range map[string]string{
		report:                           "1 0 NaN NaN",
		"T:209.8 /210.0 B:60.1 /60.0":    "NaN NaN NaN NaN",
		"T:1 /2 B:3 /4 B@:127 @:0 @0:64": "0 1 NaN NaN",
		"T:20 /210 B:20 /60 B@:255 @:255|T:209 /210 B:60 /60 B@:51 @:102": "0.4 0.2 NaN NaN",
		">M220 S125|ok|>M221 S50|ok|" + report:                            "1 0 1.25 0.5",
		">M221 S50|ok":                                                    "NaN NaN NaN 0.5",
		">M220 S125|ok|>M220 R|ok|" + report:                              "1 0 NaN NaN",
		">M220|FR:90%|ok|>M221|echo:E0 Flow: 95%|ok|" + report:            "1 0 0.9 0.95",
		">M220 S125|ok|start|" + report:                                   "1 0 NaN NaN",
	} {
		claims := lastReading(dialogue).Claims
		if got := fmt.Sprint(claims.NozzleDuty, claims.BedDuty, claims.SpeedFactor, claims.FlowFactor); got != expected {
			t.Errorf("%s: got %s, expected %s", dialogue, got, expected)
		}
	}
}

func TestConfigIsReadFromTheResponseToM503(t *testing.T) {
	const m503 = ">M503|echo:; Steps per unit:|echo:  M92 X80.00 Y80.00 Z400.00 E93.00| T:21 /0 B:21 /0|echo:  M203 X500.00 Y500.00 Z5.00 E25.00|ok|>G28|ok"
	if config := lastReading(m503).Config; config == nil || !strings.Contains(string(config.Text()), "E93") || !strings.Contains(string(config.Text()), "M203") {
		t.Errorf("got %+v", config)
	}
	for _, dialogue := range []string{m503 + "|start|>G28|ok", `>M503|echo:Unknown command: "M503"|ok`} {
		if config := lastReading(dialogue).Config; config != nil {
			t.Errorf("%s: got %+v", dialogue, config)
		}
	}
}

func TestHaltIsAFaultWithItsCause(t *testing.T) {
	got := lastReading("Error:Thermal Runaway, system stopped! Heater_ID: E0|Error:Printer halted. kill() called!")
	if got.Fault != "Thermal Runaway, system stopped! Heater_ID: E0. Printer halted. kill() called!" {
		t.Errorf("got %+v", got)
	}
}
