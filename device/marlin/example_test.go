package marlin_test

import (
	"fmt"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/marlin"
)

func ExampleNewLogDecoder() {
	fromHost, fromPrinter := marlin.NewLogDecoder(func(reading device.Reading) { fmt.Println(reading.(device.Printer).Command) })
	fromHost([]byte("N1 G28*18\n"))
	fromPrinter([]byte("Resend: 1\nok\n"))
	fromHost([]byte("N1 G28*18\n"))
	fromPrinter([]byte("ok\n"))
	// Output: G28
}
