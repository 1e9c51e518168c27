package cli

import (
	"bytes"
	"errors"

	"github.com/google/renameio/v2/maybe"
	"github.com/spf13/cobra"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/report"
)

// partsFlag is check's export of a verdict for each part.
type partsFlag struct{ path string }

func (f *partsFlag) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.path, "parts", "", "also write a robot's verdict for each part or cycle to `FILE.csv`")
}

// write saves the cycles of result, but never over one of inputs.
func (f *partsFlag) write(result detect.Result, inputs ...string) error {
	if f.path == "" {
		return nil
	}
	if result.Cycles == nil {
		return errors.New("--parts needs a robot's recording: a print is one part")
	}
	var table bytes.Buffer
	if err := errors.Join(checkOutput(f.path, inputs...), report.WritePartsCSV(&table, result.Cycles)); err != nil {
		return err
	}
	return maybe.WriteFile(f.path, table.Bytes(), 0o644)
}
