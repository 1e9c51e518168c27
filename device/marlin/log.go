package marlin

import "github.com/tellwatt/tellwatt/device"

// NewLogDecoder follows a conversation from a log, and emits what the driver would have. It returns the
// functions that take each side's bytes, with their line ends.
func NewLogDecoder(emit func(device.Reading)) (fromHost, fromPrinter func([]byte)) {
	c := newProtocolDecoder(emit)
	return c.handleHostBytes, c.handlePrinterBytes
}
