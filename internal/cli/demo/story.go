package demo

import (
	"fmt"
	"strings"

	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/printsim"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

// story is what the demo does with one machine.
type story struct {
	kind              recording.Kind
	arm, introduction string
	training, checked []take
}

// take is one simulated run.
type take struct {
	name, description string
	simulate          func() (recording.Run, error)
}

func (s story) path(t take) string { return string(s.kind) + "/" + t.name }

func (s story) reportName(t take) string {
	return fmt.Sprintf("%s-%s.html", s.kind, strings.TrimSuffix(t.name, ".csv"))
}

func printerStory() story {
	printing := func(shape printsim.Shape, seed uint64, attack printsim.Attack) func() (recording.Run, error) {
		return func() (recording.Run, error) {
			recorded, err := printsim.Record(printsim.Config{Part: printsim.Part{Shape: shape, Minutes: 20}, Seed: seed, Attack: attack})
			return recorded.Run, err
		}
	}
	var none printsim.Attack
	attack := printsim.Attack{Kind: printsim.BedOffset, Size: 5, At: 600}
	return story{
		kind:         recording.Printer,
		introduction: "A simulated 3D printer on a power meter. tellwatt learns it from three clean prints, then checks a part it has never seen.",
		training: []take{
			{name: "box", simulate: printing(printsim.Box, 1, none)},
			{name: "cylinder", simulate: printing(printsim.Cylinder, 2, none)},
			{name: "posts", simulate: printing(printsim.Posts, 3, none)},
		},
		checked: []take{
			{"clean", "Printed as it should be:", printing(printsim.Cone, 4, none)},
			{"sabotaged", fmt.Sprintf("With the bed %g °C too hot after %g minutes, while the printer reports all is well:", attack.Size, attack.At/60), printing(printsim.Cone, 5, attack)},
		},
	}
}

func robotStory() story {
	working := func(seed uint64, script robotsim.Script) func() (recording.Run, error) {
		return func() (recording.Run, error) {
			script.Seed = seed
			recorded, err := robotsim.Record(script)
			if err != nil {
				return recording.Run{}, err
			}
			return recorded.Run, nil
		}
	}
	sabotage := robotsim.Script{CleanCycles: 12, Attack: robotsim.Attack{Kind: robotsim.Offset, Size: 1}, AttackCycles: 8}
	return story{
		kind: recording.Robot, arm: robotsim.ArmName,
		introduction: "A simulated robot arm that picks and places. tellwatt learns the task from one clean recording of its joints.",
		training:     []take{{name: "training.csv", simulate: working(1, robotsim.Script{CleanCycles: 60})}},
		checked: []take{
			{"clean.csv", "Working as it should:", working(2, robotsim.Script{CleanCycles: 20})},
			{"sabotaged.csv", fmt.Sprintf("With the part put down %g mm off after %d cycles:", sabotage.Attack.Size, sabotage.CleanCycles), working(3, sabotage)},
		},
	}
}
