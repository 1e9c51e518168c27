package printsim_test

import (
	"fmt"
	"log"

	"github.com/tellwatt/tellwatt/sim/printsim"
)

func ExampleRecord() {
	recorded, err := printsim.Record(printsim.Config{
		Part:   printsim.Part{Shape: printsim.Cone, Material: printsim.PETG, Minutes: 20},
		Attack: printsim.Attack{Kind: printsim.BedOffset, Size: 3, At: 600},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("The %s was sabotaged %.0f s into the print.\n", recorded.Kind, recorded.Onset-recorded.Printing)
	// Output: The printer was sabotaged 600 s into the print.
}
