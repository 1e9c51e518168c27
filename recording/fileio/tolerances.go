package fileio

import (
	"bytes"
	"cmp"
	"encoding/json/v2"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/tellwatt/tellwatt/internal/strictjson"
	"github.com/tellwatt/tellwatt/internal/textfile"
	"github.com/tellwatt/tellwatt/recording"
)

const tolerancesStem, tolerancesExtension = "tolerances", ".json"

// readTolerances parses tolerances.json. It returns the zero value if the file is absent.
func (f *directoryIndex) readTolerances() (tolerances recording.Tolerances) {
	path := f.findFile(tolerancesStem, []string{tolerancesExtension})
	if path == "" || f.err != nil {
		return tolerances
	}
	data, err := os.ReadFile(path)
	if err == nil {
		data, err = io.ReadAll(textfile.Decode(bytes.NewReader(data)))
	}
	if err == nil {
		err = strictjson.Unmarshal(data, &tolerances)
	}
	if err = cmp.Or(err, tolerances.Validate()); err != nil {
		f.err = fmt.Errorf("%s: %w", path, err)
	}
	return tolerances
}

func writeTolerances(directory string, tolerances recording.Tolerances) error {
	if tolerances == (recording.Tolerances{}) {
		return nil
	}
	data, err := json.Marshal(tolerances)
	if err != nil {
		return err
	}
	return writeNewFile(filepath.Join(directory, tolerancesStem+tolerancesExtension), bytes.NewReader(data))
}
