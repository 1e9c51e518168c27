package fileio_test

import (
	"fmt"
	"log"

	"github.com/tellwatt/tellwatt/recording/fileio"
)

func ExampleOpen() {
	source, err := fileio.Open("testdata/arm.csv", fileio.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(source.Kind, source.Layout.Names())
	for sample, err := range source.Samples() {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(sample.Time, sample.Values)
	}
	// Output:
	// robot [x y z]
	// 0 [500 0 250]
	// 0.1 [500 12.5 250]
}
