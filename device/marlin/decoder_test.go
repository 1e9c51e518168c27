package marlin

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/recording"
)

// decodeDialogue plays a dialogue, whose turns are joined by |. The host's start with >, and get a checksum
// in place of a final *, and "later" lets seconds pass. It returns the readings in short.
func decodeDialogue(dialogue string) string {
	var received []string
	session := newProtocolDecoder(func(reading device.Reading) { received = append(received, describe(reading)) })
	for turn := range strings.SplitSeq(dialogue, "|") {
		if turn == "later" {
			if !session.lastWorkTime.IsZero() {
				session.lastWorkTime = session.lastWorkTime.Add(-starvationTimeout)
			}
			session.checkStarvation()
			continue
		}
		line, fromHost := strings.CutPrefix(turn, ">")
		if bare, needsChecksum := strings.CutSuffix(line, "*"); needsChecksum {
			line += fmt.Sprint(checksum(bare))
		}
		for _, b := range []byte(line + "\r\n") {
			if fromHost {
				session.handleHostBytes([]byte{b})
			} else {
				session.handlePrinterBytes([]byte{b})
			}
		}
	}
	return strings.Join(received, "|")
}

func describe(reading device.Reading) string {
	p, isPrinter := reading.(device.Printer)
	switch {
	case !isPrinter:
		return "alive"
	case !math.IsNaN(p.Nozzle) || !math.IsNaN(p.Bed):
		return fmt.Sprint(p.Nozzle, p.NozzleTarget, p.Bed, p.BedTarget)
	case p.Offset > 0:
		return fmt.Sprint(p.File, "@", p.Offset, p.State)
	case p.Starved:
		return "starved"
	case p.Idle:
		return "idle"
	}
	return p.Command + p.State.String()
}

func TestDialogues(t *testing.T) {
	for name, test := range map[string][2]string{
		"known checksums":     {">N0 M110 N0*125|ok|>N1 G28*18|echo:busy: processing|ok|>N2 G1 X10 F3000*54|ok", "M110 N0|alive|G28|G1 X10 F3000"},
		"not yet answered":    {">G28|echo:busy: processing|echo:Unknown command: \"ok\"|okay", "alive"},
		"wrong checksum":      {">N2 G1 X10 F3000*55|Error:checksum mismatch, Last Line: 1|Resend: 2|ok|>N2 G1 X10 F3000*54|ok", "G1 X10 F3000"},
		"damaged on the wire": {">N2 G1 X1*|Resend: 2|ok|>N2 G1 X1*|ok|>N3 G1 X2*|rs N3 Expected checksum 67|ok", "G1 X1"},
		"several ahead": {
			">N1 G1 X1*|>N2 G1 X2*|>N3 G1 X3*|Resend: 2|ok|ok|>N2 G1 X2*|Resend: 2|ok|>N3 G1 X3*|ok|ok", "G1 X1|G1 X2|G1 X3",
		},
		"refused and given up":     {">N7 G1 X1*|Resend: 7|ok|>N0 M110 N0*|ok|>N1 G28*|ok", "M110 N0|G28"},
		"a repeat that is ignored": {">N1 G1 X1*|ok|>N1 G1 X1*|>N2 G1 X2*|ok", "G1 X1|G1 X2"},
		"ok names its line":        {">N1 G1 X1*|>N2 G1 X2*|>N3 G1 X3*|ok N2 P15 B3", "G1 X1|G1 X2"},
		"a lost ok":                {">N1 G1 X1*|>M105|ok T:20 /0|>N2 G1 X2*|ok", "G1 X1|M105|20 0 NaN NaN|G1 X2"},
		"comments":                 {">; only this|>|>G28 ; home|ok|ok", "G28"},
		"reports": {
			" T:209.80 /210.00 B:60.10 /60.00 @:54 B@:31|T:150.2 E:0 W:?|T:200 /201 B:60/61 T0:25 /0 T1:200 /201|X:0 Y:0 Count A:0 B:9|T:nan /0|TT::20.1",
			"209.8 210 60.1 60|150.2 NaN NaN NaN|200 201 60 61",
		},
		"filament change":     {">M600|echo:busy: paused for user|echo:busy: paused for user|ok", "paused|alive|running|M600"},
		"a pause in the host": {">G1 X1|ok|>M105|later|ok|later|>G1 X2|ok", "G1 X1|starved|M105|G1 X2"},
		"a long command":      {">G1 X1|ok|>G4 S9|later|ok", "G1 X1|G4 S9"},
		"the screen":          {"//action:pause filament_runout 0|// action:resumed|//action:notification action:cancel|//action:cancel", "paused|running|stopped"},
		"a reset":             {">N5 G1 X1*|ok|>N6 G1 X2*|start|>N1 G28*|ok", "G1 X1|stopped|G28"},
		"a copy to the card":  {">M28 a.gco|ok|>N1 G1 X1*|ok|>M29|ok", "M29"},
		"a print from the card": {
			"Not SD printing|File opened: A.GCO Size: 90|SD printing byte 0/90|SD printing byte 5/90|>M25|ok|Not SD printing|>M24|ok|SD printing byte 9/90|Done printing file|SD printing byte 90/90",
			"A.GCO@5 running|M25paused|M24running|A.GCO@9 |finished",
		},
		"not text": {">\xff\xff\xfb\x1d|ok|>" + strings.Repeat("G", 5000) + "|>G28|ok", "G28"},
	} {
		if got := decodeDialogue(test[0]); got != test[1] {
			t.Errorf("%s: got %q, expected %q", name, got, test[1])
		}
	}
}

// Whatever the wire corrupts and however many lines are in flight, each command counts once, in order.
func TestEachCommandCountsOnceDespiteResends(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var received, job []string
		for i := range 60 {
			job = append(job, fmt.Sprint("G1 X", i))
		}
		session := newProtocolDecoder(func(reading device.Reading) { received = append(received, describe(reading)) })
		firmware, window := &fakeFirmware{Machine: fake.NewMachine()}, 1+random.IntN(4)
		var wire []string
		for next := 1; firmware.last < len(job); {
			if len(wire) < window && next <= len(job) && (len(wire) == 0 || random.IntN(2) == 0) {
				wire, next = append(wire, formatNumberedLine(next, job[next-1])), next+1
				session.handleHostBytes([]byte(wire[len(wire)-1]))
				continue
			}
			sent, _ := parseCommand(strings.TrimSpace(wire[0]))
			sent.isCorrupt, wire = random.IntN(8) == 0, wire[1:]
			answer := firmware.respond(t.Context(), sent)
			session.handlePrinterBytes([]byte(answer))
			if answer != "ok\n" {
				// Marlin empties its receive buffer, which may or may not catch the lines in flight.
				next, wire = firmware.last+1, wire[random.IntN(len(wire)+1):]
			}
		}
		if !slices.Equal(received, job) {
			t.Fatalf("seed %d: got %q", seed, received)
		}
	}
}

func FuzzProtocolDecoder(f *testing.F) {
	f.Add("N1 G28*18\nM105\nN-1 M110*15\n", "Resend: 1\nok\nok T:20.0 /0.0 B:1 /2\nok N1\nSD printing byte 1/2\n//action:pause\n")
	f.Add("N*\nN1*\nN12*1\n*3\n", "rs \nok N\nT: /\n")
	f.Fuzz(func(t *testing.T, host, printer string) {
		session := newProtocolDecoder(func(reading device.Reading) {
			// A reading that is refused as malformed would end the run, and so the print.
			if p, ok := reading.(device.Printer); ok && (math.Abs(p.Nozzle+p.NozzleTarget) > 1e5 || math.Abs(p.Bed) > 1e5 || p.Offset < 0 ||
				p.State > recording.Finished || !strings.Contains(host, p.Command)) {
				t.Errorf("got %+v", p)
			}
		})
		for range 2 {
			session.handleHostBytes([]byte(host + "\n"))
			session.handlePrinterBytes([]byte(printer))
		}
		if len(session.queue.pending) > maxPending || len(session.fromPrinter.line) > maxLineBytes+1 {
			t.Error("memory grows without bound")
		}
	})
}
