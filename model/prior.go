package model

import (
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/printer/twin"
	"github.com/tellwatt/tellwatt/recording"
)

// Prior returns the model of a printer that has not been trained. It checks a print from physical
// priors, the printer's configuration and the print's own heat-up.
func Prior() *File { return &File{Kind: recording.Printer, Method: "twin", Model: twin.NewPrior()} }

// WithConfig returns the model with config pinned, in place of the configuration from training.
// A method that pins none is returned unchanged.
func (f *File) WithConfig(config *gcode.Config) *File {
	pinned := *f
	pinned.Model = twin.PinConfig(f.Model, config)
	return &pinned
}
