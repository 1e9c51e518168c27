package demo

import (
	"math/rand/v2"
	"slices"

	"github.com/tellwatt/tellwatt/internal/hub/models"
	"github.com/tellwatt/tellwatt/internal/hub/runs"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/printsim"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

const hour = 3600

type printer struct {
	build  uint64
	prints int
	print  *printsim.Printer
}

func (p *printer) config(number int, seed uint64, start float64) (printsim.Config, error) {
	setup, err := printsim.NewSetup("marlin", p.build)
	shapes := []printsim.Shape{printsim.Box, printsim.Cylinder, printsim.Posts, printsim.Cone}
	return printsim.Config{Setup: setup, Part: printsim.Part{Shape: shapes[number%len(shapes)], Minutes: 30}, Seed: seed, Start: start}, err
}

func (p *printer) trainingRuns() ([]recording.Run, error) {
	runs := make([]recording.Run, 4)
	for i := range runs {
		config, err := p.config(i, uint64(i), now()-float64(len(runs)+1-i)*hour)
		if err != nil {
			return nil, err
		}
		recorded, err := printsim.Record(config)
		if err != nil {
			return nil, err
		}
		runs[i] = recorded.Run
	}
	return runs, nil
}

func (p *printer) trainingRequest() models.TrainingRequest { return models.TrainingRequest{} }

// begin skips the heat-up and the first minutes, so that the demo starts in mid-print.
func (p *printer) begin(now float64) (runs.RunStart, error) {
	config, err := p.config(p.prints+int(p.build), rand.Uint64(), now-540)
	if err != nil {
		return runs.RunStart{}, err
	}
	if p.print, err = printsim.New(config); err != nil {
		return runs.RunStart{}, err
	}
	p.prints++
	return newRunStart(p.print.Header()), nil
}

func (p *printer) next() (recording.Sample, bool) { return p.print.Next() }

func (p *printer) sabotage() (string, error) {
	return "The firmware now runs the bed 10 °C hotter than it reports, until this print ends.",
		p.print.Sabotage(printsim.Attack{Kind: printsim.BedOffset, Size: 10})
}

const (
	robotRunSeconds    = 900
	robotAttackSeconds = 60
)

type robot struct {
	arm            *robotsim.Robot
	time, runEnd   float64
	sabotagedUntil float64
}

func (r *robot) config(seed uint64, start float64) robotsim.Config {
	return robotsim.Config{Task: robotsim.PickAndPlace, Rate: 25, Seed: seed, Start: start}
}

func (r *robot) trainingRuns() ([]recording.Run, error) {
	recorded, err := robotsim.Record(robotsim.Script{Config: r.config(1, now()-2*hour), CleanCycles: 100})
	if err != nil {
		return nil, err
	}
	return []recording.Run{recorded.Run}, nil
}

func (r *robot) trainingRequest() models.TrainingRequest {
	return models.TrainingRequest{Robot: robotsim.ArmName}
}

func (r *robot) begin(now float64) (start runs.RunStart, err error) {
	continues := r.arm != nil
	if !continues {
		if r.arm, err = robotsim.New(r.config(rand.Uint64(), now-60)); err != nil {
			return start, err
		}
	}
	start, r.runEnd = newRunStart(r.arm.Header()), now+robotRunSeconds
	start.Continues = continues
	return start, nil
}

func (r *robot) next() (recording.Sample, bool) {
	if r.time > r.runEnd {
		return recording.Sample{}, false
	}
	if r.sabotagedUntil > 0 && r.time > r.sabotagedUntil {
		r.sabotagedUntil, _ = 0, r.arm.Sabotage(robotsim.Attack{}) // No attack is always valid.
	}
	sample := *r.arm.Next()
	r.time, sample.Values = sample.Time, slices.Clone(sample.Values)
	return sample, true
}

func (r *robot) sabotage() (string, error) {
	r.sabotagedUntil = r.time + robotAttackSeconds
	return "From its next cycle and for a minute, the robot puts its part down 1 mm off.",
		r.arm.Sabotage(robotsim.Attack{Kind: robotsim.Offset, Size: 1})
}
