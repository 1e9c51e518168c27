package server_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/signing"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

// verifyFile saves content as certificate.html, and checks it as `tellwatt verify` does.
func verifyFile(t *testing.T, s *servertest.Server, content []byte) (record signing.Record, directory string, err error) {
	directory = t.TempDir()
	path := filepath.Join(directory, "certificate.html")
	testenv.Check(t, os.WriteFile(path, content, 0o600))
	record, _, err = testenv.Must(signing.ParsePublicKey(s.Hub.PublicKey())).Check(path)
	return record, directory, err
}

func assertContains(t *testing.T, page []byte, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !bytes.Contains(page, []byte(text)) {
			t.Errorf("the page lacks %q", text)
		}
	}
}

func TestCertificateShowsAcceptanceAndDetectsEdits(t *testing.T) {
	s := servertest.Start(t, servertest.Config(t))
	s.AddArmed(store.MachineSpec{ID: "ender", Name: "Ender <b>3</b>", Kind: recording.Printer})
	simulated := servertest.Print(t, 7, servertest.HotBed)
	text := append(testenv.Must(io.ReadAll(simulated.Job.Text())), "; order: PO-4711\n"...)
	simulated.Job = testenv.Must(gcode.FromBytes(text, gcode.Options{}))
	id := s.Begin("ender", simulated.Header)
	if status, _, _ := s.Try("GET /runs/"+id+"/certificate", nil); status != http.StatusConflict {
		t.Errorf("before the run has ended: status %d", status)
	}
	s.Push("ender", simulated.Samples)
	run := s.End("ender")
	if found := servertest.Call[store.List[store.Run]](s.Client, "GET /runs?search=po-47", nil); found.Total != 1 || found.Items[0].Order != "PO-4711" {
		t.Errorf("search by the job's order number: %+v", found)
	}
	s.Do("PUT /runs/"+id+"/order", []byte(`{"order":"A&B <7>"}`))
	s.Do("POST /alerts/"+run.Findings[0].ID+"/accept", nil)

	page := s.Do("GET /runs/"+id+"/certificate", nil)
	assertContains(t, page, "Certificate: tampered", "A&amp;B &lt;7&gt;", "Ender &lt;b&gt;3", run.Header.Job.Hash, "Accepted by <bdi>admin</bdi>", "<svg")
	if move := regexp.MustCompile(`G1 [XYZEF]`).Find(page); move != nil {
		t.Errorf("the page holds G-code: %s", move)
	}
	for name, content := range map[string][]byte{
		"certificate": page, "CR LF": bytes.ReplaceAll(page, []byte("\n"), []byte("\r\n")), "record": s.Do("GET /runs/"+id+"/record", nil),
	} {
		record, _, err := verifyFile(t, s, content)
		if err != nil || record.Verdict != detect.Tampered || record.Order != "A&B <7>" || record.FindAcceptance(run.Findings[0].ID) == nil {
			t.Errorf("%s: %+v, %v", name, record, err)
		}
	}
	const style = "<style>header{display:none}</style>"
	edits := map[string][]byte{
		"verdict": bytes.Replace(page, []byte("Certificate: tampered"), []byte("Certificate: clean"), 1),
		"prefix":  slices.Concat([]byte(style), page), "extra line": slices.Concat(page, []byte(style)),
		"longer last line": slices.Concat(bytes.TrimSpace(page), []byte(style+"<!-- -->\n")), "truncation": page[:len(page)/2],
	}
	for name, edited := range edits {
		if _, _, err := verifyFile(t, s, edited); !errors.Is(err, signing.ErrAltered) {
			t.Errorf("%s: %v", name, err)
		}
	}
	t.Run("the manual's openssl recipe", func(t *testing.T) {
		testenv.Program(t, "openssl")
		recipe := regexp.MustCompile("(?s)```sh\n([^`]*openssl[^`]*)```").FindSubmatch(testenv.Must(os.ReadFile("../../docs/farm.md")))[1]
		edits["none"] = page
		for name, content := range edits {
			command := exec.CommandContext(t.Context(), "sh", "-c", string(recipe))
			_, command.Dir, _ = verifyFile(t, s, content)
			command.Env = append(os.Environ(), "KEY="+s.Hub.PublicKey())
			output, err := command.CombinedOutput()
			if isVerified := err == nil && strings.Contains(string(output), "Signature Verified Successfully"); isVerified != (name == "none") {
				t.Errorf("edit %s: %s, %v", name, output, err)
			}
		}
	})

	testenv.Check(t, os.WriteFile(filepath.Join(s.Config.Data, "runs", id, "power.csv"), []byte("time,watts\n1,1\n"), 0o600))
	if status, body, _ := s.Try("GET /runs/"+id+"/certificate", nil); status != http.StatusConflict || !bytes.Contains(body, []byte("power.csv was changed")) {
		t.Errorf("with a changed recording: %d %s", status, body)
	}
}

func TestRobotCertificateListsSuspectCycles(t *testing.T) {
	s := servertest.Start(t, servertest.Config(t))
	s.AddArmed(store.MachineSpec{ID: "arm", Kind: recording.Robot})
	page := s.Do("GET /runs/"+s.Record("arm", servertest.Cycles(t, 5, 8, 3)).ID+"/certificate", nil)
	assertContains(t, page, "Certificate: tampered", "Suspect parts: ", `<td class="tampered">tampered</td><td>path`, "<svg")
	if record, _, err := verifyFile(t, s, page); err != nil || record.Kind != recording.Robot {
		t.Errorf("%+v, %v", record, err)
	}
}

func TestReleasedRunGetsACertificateAndKeepsItsRecord(t *testing.T) {
	t.Parallel()
	s := startReleased(t, testenv.Unzip(t, "testdata/release-1/data.zip"))
	before := s.Do("GET /runs/"+releasedFinishedRun+"/record", nil)
	page := s.Do("GET /runs/"+releasedFinishedRun+"/certificate", nil)
	assertContains(t, page, "Certificate: tampered", "<svg")
	if record, _, err := verifyFile(t, s, page); err != nil || len(record.Alerts) == 0 || !bytes.Equal(before, s.Do("GET /runs/"+releasedFinishedRun+"/record", nil)) {
		t.Errorf("%+v, %v", record, err)
	}
}
