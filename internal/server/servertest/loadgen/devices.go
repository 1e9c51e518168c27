package loadgen

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/internal/collector"
	"github.com/tellwatt/tellwatt/internal/syncutil"
	"github.com/tellwatt/tellwatt/recording"
)

// IdleSeconds is the seconds on a machine's clock between its runs. They take no time to play.
const IdleSeconds = 3600

// catchUpFactor is how much faster the past is played.
const catchUpFactor = 30

// Plan is a machine that does the same work again and again.
type Plan struct {
	Work
	// Start is the Unix time of the first sample. What lies in the past is played much faster.
	Start float64
	// Speed is how many times faster than real time it plays.
	Speed float64
	// Copy distinguishes jobs of the same Work, so that a farm can have many without simulating each.
	Copy int
}

func (p Plan) jobName() string { return fmt.Sprintf("part-%d-%d.gcode", p.Variant, p.Copy) }

// Job returns the trusted job of a printer that follows the plan.
func (p Plan) Job(simulation *Simulation) (name string, text []byte) {
	return p.jobName(), fmt.Appendf(slices.Clip(simulation.File.Text), "; %s\n", p.jobName())
}

var schemes = map[recording.Source]string{recording.Meter: "load-meter", recording.Host: "load-host", recording.Arm: "load-arm"}

// Devices returns the device URLs of a machine that follows the plan.
func (p Plan) Devices(machine string) []string {
	plan, _ := json.Marshal(p) // Text, finite numbers and booleans always encode.
	rest := "://" + machine + "?plan=" + url.QueryEscape(string(plan))
	if p.Kind == recording.Robot {
		return []string{schemes[recording.Arm] + rest}
	}
	return []string{schemes[recording.Meter] + rest, schemes[recording.Host] + rest}
}

// Register makes the devices known to this process.
func Register() {
	for source, name := range schemes {
		device.Register(device.Scheme{Name: name, Source: source, Timeout: device.NoTimeout, Open: func(address *device.Address) (device.Driver, error) {
			d := &driver{source: source, player: getPlayer(address.Host())}
			return d, json.Unmarshal([]byte(address.Text("plan", "")), &d.plan)
		}})
	}
	collector.ClockOf = func(machine string) func() float64 {
		if found, ok := players.Load(machine); ok {
			return found.(*player).now
		}
		return nil
	}
}

// player is what one machine's devices share.
type player struct {
	clock atomic.Uint64
	// host passes the host's emit to the meter, which plays both so that they stay in order.
	host chan func(device.Reading)
}

var players sync.Map

func getPlayer(machine string) *player {
	p, _ := players.LoadOrStore(machine, &player{host: make(chan func(device.Reading), 1)})
	return p.(*player)
}

func (p *player) now() float64 { return math.Float64frombits(p.clock.Load()) }

type driver struct {
	*player
	source recording.Source
	plan   Plan
}

func (d *driver) Run(ctx context.Context, emit func(device.Reading)) error {
	emitHost := emit
	switch d.source {
	case recording.Host:
		d.host <- emit
		<-ctx.Done()
		return nil
	case recording.Meter:
		emitHost = <-d.host
	}
	simulation, err := d.plan.Record()
	if err != nil {
		return err
	}
	began, job := float64(time.Now().UnixMilli())/1e3, d.plan.jobName()
	for round := 0.0; ; round++ {
		for i := range simulation.Samples {
			sample := &simulation.Samples[i]
			played := round*simulation.Seconds() + sample.Time - simulation.Samples[0].Time
			due := max(d.plan.Start+played/d.plan.Speed, began+math.Floor(played/d.plan.Speed/catchUpFactor*10)/10)
			wait := time.Until(time.UnixMicro(int64(due * 1e6)))
			if wait > time.Millisecond && !syncutil.Sleep(ctx, wait) || ctx.Err() != nil {
				return ctx.Err()
			}
			d.clock.Store(math.Float64bits(d.plan.Start + played + round*IdleSeconds))
			if sample.Source == recording.Host {
				emitHost(simulation.reading(sample, job))
			} else {
				emit(simulation.reading(sample, job))
			}
		}
	}
}

func (t *Simulation) reading(sample *recording.Sample, job string) device.Reading {
	switch sample.Source {
	case recording.Meter:
		return device.Power{Watts: sample.Watts}
	case recording.Arm:
		return device.Robot{Layout: t.Layout, Values: sample.Values, State: sample.State}
	case recording.Host:
		r, reading := sample.Report, device.NewPrinter()
		reading.State, reading.File, reading.Offset = sample.State, job, int64(t.File.Offset(r.Line))
		reading.Nozzle, reading.NozzleTarget, reading.Bed, reading.BedTarget = r.Nozzle, r.NozzleTarget, r.Bed, r.BedTarget
		return reading
	}
	return device.Alive{}
}
