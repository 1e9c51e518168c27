package device_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/fake"
	_ "github.com/tellwatt/tellwatt/device/shelly"
	"github.com/tellwatt/tellwatt/recording"
)

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	// A fake stands in for shelly://plug.example.
	machine := fake.NewMachine()
	machine.Feed(&recording.Sample{Source: recording.Meter, Watts: 118.4})
	shelly, _ := fake.Named("shelly")
	url, err := shelly.Serve(ctx, machine)
	if err != nil {
		log.Fatal(err)
	}

	plug, err := device.Open(url)
	if err != nil {
		log.Fatal(err)
	}
	_ = plug.Run(ctx, func(reading device.Reading) {
		if power, ok := reading.(device.Power); ok {
			fmt.Println(power.Watts, "W")
			stop()
		}
	})
	// Output: 118.4 W
}

func ExampleRedact() {
	fmt.Println(device.Redact("shelly://admin:hunter2@plug.example?channel=1"))
	// Output: shelly://***@plug.example?channel=1
}
