package printsim

import (
	"math"
	"testing"

	"github.com/tellwatt/tellwatt/internal/testenv"
)

// meanDutyPerMinute holds PLA temperatures, and returns each heater's mean duty in each minute once it has settled.
func meanDutyPerMinute(setup Setup, fan float64, minutes int) (bed, nozzle []float64) {
	const settling, ticksPerMinute = 15, 60 * ticksPerSecond
	random, ambient := newRandomStream(1, "noise"), newRoom(setup, newRandomStream(1, "room"))
	h := newHardware(setup, ambient.air, random)
	h.bed.target, h.nozzle.target, h.fanDuty, h.height = 60, 205, fan, 5
	bed, nozzle = make([]float64, settling+minutes), make([]float64, settling+minutes)
	for i := range len(bed) * ticksPerMinute {
		if h.step(motorActivity{}, ambient, random); i%ticksPerSecond == 0 {
			ambient.step()
		}
		bed[i/ticksPerMinute] += h.bed.control.duty / ticksPerMinute
		nozzle[i/ticksPerMinute] += h.nozzle.control.duty / ticksPerMinute
	}
	return bed[settling:], nozzle[settling:]
}

func mean(values []float64) (mean float64) {
	for _, value := range values {
		mean += value / float64(len(values))
	}
	return mean
}

// A set-up's parameters represent duties measured on real printers, so the simulated duties must match them.
func TestDutiesMatchSetupParameters(t *testing.T) {
	for build := range uint64(6) {
		setup := testenv.Must(NewSetup(SetupNames()[build%2*4], build))
		bed, nozzle := meanDutyPerMinute(setup, 0, 300)
		cooledBed, cooledNozzle := meanDutyPerMinute(setup, 1, 300)
		var squares []float64
		for i := range bed[1:] {
			squares = append(squares, (bed[i+1]-bed[i])*(bed[i+1]-bed[i]))
		}
		for name, figure := range map[string][2]float64{
			"wander":        {math.Sqrt(mean(squares)) / mean(bed), setup.LossWander},
			"fan on bed":    {mean(cooledBed)/mean(bed) - 1, setup.BedFanLoss},
			"fan on nozzle": {mean(cooledNozzle)/mean(nozzle) - 1, setup.NozzleFanLoss},
		} {
			if !inRange(figure[0]/figure[1], 0.8, 1.25) {
				t.Errorf("build %d: %s is %.3f, expected %.3f", build, name, figure[0], figure[1])
			}
		}
	}
}

func TestHeaterConservesEnergy(t *testing.T) {
	const air = 20
	random := newRandomStream(1, "")
	bed := newBed(Setup{}, random)
	bed.startAt(air, air)
	bed.target = 100
	var balance float64
	for range 600 * ticksPerSecond {
		lost := bed.body.loss(air) + bed.outer.loss(air)
		balance += tick * (bed.step(cooling{air: air, factor: 1}, 1, random) - lost)
	}
	for _, n := range []node{bed.element, bed.body, bed.outer} {
		balance -= n.capacity * (n.celsius - air)
	}
	if math.Abs(balance) > 1e-3 || math.Abs(bed.body.celsius-100) > 1 {
		t.Errorf("%v J are unaccounted for at %.1f °C", balance, bed.body.celsius)
	}
}
