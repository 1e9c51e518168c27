package cycle_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/robot/cycle"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

func Example() {
	config := robotsim.Config{Feed: robotsim.Position}
	clean, err := robotsim.Record(robotsim.Script{Config: config, CleanCycles: 30})
	if err != nil {
		log.Fatal(err)
	}
	model, err := cycle.Method{}.Train(context.Background(), []recording.Run{clean.Run}, detect.Options{})
	if err != nil {
		log.Fatal(err)
	}

	config.Seed = 1
	lower := robotsim.Attack{Kind: robotsim.Offset, Size: -2, Axis: 2}
	altered, err := robotsim.Record(robotsim.Script{Config: config, CleanCycles: 10, Attack: lower, AttackCycles: 5})
	if err != nil {
		log.Fatal(err)
	}
	result, err := detect.CheckRun(model, altered.Run)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Verdict)
	fmt.Println(result.Alerts[0].Message)
	// Output:
	// tampered
	// The tool was 2.0 mm low at the second stop, since cycle 11.
}
