package cli

import (
	"bytes"
	"compress/gzip"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/internal/capture/doctor"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

// listJSONPaths returns the path of each value in data, with every array index replaced by "*".
func listJSONPaths(data []byte) map[string]bool {
	paths, index, decoder := map[string]bool{}, regexp.MustCompile(`/\d+`), jsontext.NewDecoder(bytes.NewReader(data))
	for _, err := decoder.ReadToken(); err == nil; _, err = decoder.ReadToken() {
		paths[index.ReplaceAllString(string(decoder.StackPointer()), "/*")] = true
	}
	return paths
}

// The first release printed testdata/release-1 for the same commands. Values may change and keys may
// be added, but scripts rely on the keys that were there.
func TestJSONOutputsKeepReleasedKeys(t *testing.T) {
	const inputs = "../../model/testdata/format1/"
	const key = "a048c56abafcfd5c9720b67ca91e1c658838c8dacfe44ca4958e74fd68a72c32"
	gunzip := func(name string) string {
		reader := testenv.Must(gzip.NewReader(bytes.NewReader(testenv.Must(os.ReadFile(inputs + name)))))
		return saveAs(t, "model", testenv.Must(io.ReadAll(reader)))
	}
	job, jobs, dataSet := inputs+"printer/clean/job.gcode.gz", t.TempDir(), t.TempDir()
	tellwatt(t, "job", "--jobs", jobs, "add", job)
	for _, directory := range []string{dataSet, filepath.Join(dataSet, "train")} {
		testenv.Check(t, os.CopyFS(directory, os.DirFS(inputs+"robot")))
	}
	testenv.Check(t, os.WriteFile(filepath.Join(dataSet, "runs.csv"), []byte("recording,label\ntrain/clean.csv.gz,clean\nclean.csv.gz,clean\ntampered.csv.gz,tampered\n"), 0o600))
	for name, args := range map[string][]string{
		"check-printer": {"check", "-m", gunzip("printer/twin.model.gz"), inputs + "printer/tampered"},
		"check-robot":   {"check", "-m", gunzip("robot/cycle.model.gz"), inputs + "robot/tampered.csv.gz"},
		"eval":          {"eval", "--method", "sar", dataSet},
		"gcode":         {"gcode", job},
		"job-list":      {"job", "--jobs", jobs, "list"},
		"verify":        {"verify", "--key", key, "../store/signing/testdata/release-1-run.zip"},
	} {
		got := tellwatt(t, append(args, "--json")...)
		paths := listJSONPaths([]byte(got.stdout))
		for path := range listJSONPaths(testenv.Must(os.ReadFile("testdata/release-1/" + name + ".json"))) {
			// Whether a run has notices depends on the detector.
			if !paths[path] && (paths["/notices/*"] || !strings.HasPrefix(path, "/notices/")) {
				t.Errorf("%s lacks %s: %+v", name, path, got)
			}
		}
	}
	testenv.Check(t, json.Unmarshal(testenv.Must(os.ReadFile("testdata/release-1/doctor.json")), new(doctor.Report), json.RejectUnknownMembers(true)))
}
