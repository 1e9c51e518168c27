package cycle

import (
	"compress/gzip"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

func TestVersion1ModelIsMigrated(t *testing.T) {
	directory := filepath.Join(testenv.Root(t), "model", "testdata", "format1", "robot")
	file := testenv.Must(os.Open(filepath.Join(directory, "cycle.model.gz")))
	defer file.Close()
	var stored struct {
		Model    jsontext.Value `json:"model"`
		Channels []string       `json:"channels"`
	}
	testenv.Check(t, json.UnmarshalRead(testenv.Must(gzip.NewReader(file)), &stored))
	migrated := testenv.Must(json.Marshal(testenv.Must(Method{}.Decode(stored.Model))))
	m := testenv.Must(Method{}.Decode(migrated))
	for _, expected := range []detect.Verdict{detect.Clean, detect.Tampered} {
		run := testenv.Must(fileio.Load(filepath.Join(directory, string(expected)+".csv.gz"), fileio.Options{Channels: stored.Channels}))
		if verdict := check(t, m, run).Verdict; verdict != expected {
			t.Errorf("the %s run is %s", expected, verdict)
		}
	}
	for phrase, replacement := range map[string][2]string{
		"upgrade tellwatt": {`"version":2`, `"version":3`}, "unknown": {`"motion_time"`, `"renamed"`},
	} {
		if _, err := (Method{}).Decode([]byte(strings.Replace(string(migrated), replacement[0], replacement[1], 1))); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, expected an error about %q", err, phrase)
		}
	}
}
