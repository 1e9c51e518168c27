package twin_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/printer/twin"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/printsim"
)

func Example() {
	record := func(config printsim.Config) recording.Run {
		made, err := printsim.Record(config)
		if err != nil {
			log.Fatal(err)
		}
		return made.Run
	}
	model, err := twin.Method{}.Train(context.Background(), []recording.Run{record(printsim.Config{})}, detect.Options{})
	if err != nil {
		log.Fatal(err)
	}
	// The model was trained on a box. Here a cone is printed on a bed that is secretly made hotter.
	result, err := detect.CheckRun(model, record(printsim.Config{
		Seed: 1, Part: printsim.Part{Shape: printsim.Cone}, Attack: printsim.Attack{Kind: printsim.BedOffset, At: 300},
	}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Verdict, result.Alerts[0].Cause)
	// Output: tampered bed
}
