package model_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

func readGzip(path string) []byte {
	return testenv.Must(io.ReadAll(testenv.Must(gzip.NewReader(bytes.NewReader(testenv.Must(os.ReadFile(path)))))))
}

// The files in testdata were written by `tellwatt sim` and `tellwatt train` when each format was
// current. They represent what users have stored, so never regenerate them.
func TestStoredModelsKeepTheirVerdicts(t *testing.T) {
	for _, path := range testenv.Must(filepath.Glob("testdata/format*/*/*.model.gz")) {
		t.Run(path, func(t *testing.T) {
			stored := testenv.Must(model.Unmarshal(readGzip(path)))
			for _, expected := range []detect.Verdict{detect.Tampered, detect.Clean} {
				if expected == detect.Clean && stored.Method == "c2en" {
					continue // It raises false alarms on most prints.
				}
				name := testenv.Must(filepath.Glob(filepath.Join("testdata", "format1", string(stored.Kind), string(expected)+"*")))[0]
				run := testenv.Must(fileio.Load(name, stored.ReadOptions()))
				if got := testenv.Must(detect.CheckRun(stored, run)); got.Verdict != expected {
					t.Errorf("%s: %+v", name, got)
				}
			}
		})
	}
}

// A renamed or dropped key changes the bytes. Format 1 of twin and cycle is migrated instead.
func TestStoredModelsRoundTripExactly(t *testing.T) {
	for _, name := range []string{"format1/printer/c2en", "format1/robot/sar", "format1/robot/lstm", "format1/robot/svm", "format2/printer/twin", "format2/robot/cycle"} {
		data := readGzip("testdata/" + name + ".model.gz")
		expected := fmt.Appendf(nil, `{"format":%d%s`, model.Format, data[bytes.IndexByte(data, ','):])
		if got := testenv.Must(testenv.Must(model.Unmarshal(data)).Marshal()); !bytes.Equal(got, expected) {
			t.Errorf("%s changed:\n     got %.300s\nexpected %.300s", name, got, expected)
		}
	}
}

func TestInvalidEnvelopeIsRefused(t *testing.T) {
	valid := string(readGzip("testdata/format1/robot/svm.model.gz"))
	for _, test := range []struct{ old, replacement, expected string }{
		{`"format":1,"kind":"robot"`, `"format":99,"kind":7`, "upgrade tellwatt"},
		{`"kind"`, `"extra":1,"kind"`, `"extra"`},
		{`"kind"`, `"method":"sar","kind"`, "duplicate"},
		{`"method":"svm",`, "", "method"},
		{`"format":1,`, "", "not a tellwatt model"},
	} {
		if _, err := model.Unmarshal([]byte(strings.Replace(valid, test.old, test.replacement, 1))); err == nil || !strings.Contains(err.Error(), test.expected) {
			t.Errorf("%s: got %v, expected %q", test.replacement, err, test.expected)
		}
	}
}

func TestDetectorsDoNotLinkSpreadsheetLibrary(t *testing.T) {
	list := exec.CommandContext(t.Context(), testenv.Program(t, "go"), "list", "-deps", "../detect",
		"../printer/twin", "../printer/c2en", "../robot/cycle", "../robot/sar", "../robot/lstm", "../robot/svm")
	if dependencies := string(testenv.Must(list.Output())); strings.Contains(dependencies, "excelize") || !strings.Contains(dependencies, "printer/twin") {
		t.Errorf("the detectors depend on:\n%s", dependencies)
	}
}
