package server_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
	st "github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/backup"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
	"github.com/tellwatt/tellwatt/internal/store/signing"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

// The first release wrote testdata/release-1. Never regenerate it. Each run is the same simulated
// print, whose bed is 20 °C too hot. When the server was killed, the machine "alerted" was past its
// alert and "early" before the attack. Both had a checkpoint, and the stream lacked their first batches.
const (
	releasedToken       = "tw_WBC5HMTIVZ5YR3VAOD3Z3DOQ7K"
	releasedKey         = "a048c56abafcfd5c9720b67ca91e1c658838c8dacfe44ca4958e74fd68a72c32"
	releasedFinishedRun = "20270108-123155-oaif33ao"
	releasedAlert       = "cfce7fb245dc989495f6"
)

var releasedOpenRuns = map[string]string{"alerted": "20270108-123158-cnn4n7l7", "early": "20270108-123158-t3iebndz"}

func startReleased(t *testing.T, directory string) *st.Server {
	c := st.Config(t)
	c.Data, c.Jobs = directory, filepath.Join(directory, "jobs")
	s := st.Start(t, c)
	s.Token = releasedToken
	record, _, err := testenv.Must(signing.ParsePublicKey(releasedKey)).Check(string(s.Download(releasedFinishedRun)))
	if err != nil || record.Verdict != detect.Tampered || st.Call[struct{ Key string }](s.Client, "GET /key", nil).Key != releasedKey {
		t.Fatalf("the finished run: %+v, %v", record, err)
	}
	return s
}

func TestReleasedPrintsUnderWayAreRecheckedWithoutLostOrRepeatedAlerts(t *testing.T) {
	t.Parallel()
	s := startReleased(t, testenv.Unzip(t, "testdata/release-1/data.zip"))
	hook := addHook(s.Client, "phone")
	whole := testenv.Must(fileio.Load(string(s.Download(releasedFinishedRun)), fileio.Options{}))
	for machine, id := range releasedOpenRuns {
		s.Push(machine, whole.Samples) // The hub skips those that it has.
		run := s.End(machine)
		bedAlerts := slices.DeleteFunc(run.Findings, func(a store.Alert) bool { return a.Cause != detect.Bed })
		if run.ID != id || run.Assessment.Verdict != detect.Tampered || len(bedAlerts) != 1 || (bedAlerts[0].ID == releasedAlert) != (machine == "alerted") {
			t.Errorf("%s: %+v with %+v", machine, run.Assessment, bedAlerts)
		}
	}
	if stored := s.AssertMatchesCheck(releasedOpenRuns["early"]); len(stored.Samples) != len(whole.Samples) {
		t.Errorf("%d of %d samples are stored", len(stored.Samples), len(whole.Samples))
	}
	waitForEmptyOutbox(s.Client)
	messages := slices.DeleteFunc(hook.Of(domain.MessageAlert), func(m st.Received) bool { return m.Alert.Cause != detect.Bed })
	if len(messages) != 1 || messages[0].Run != releasedOpenRuns["early"] {
		t.Errorf("messages: %+v", messages)
	}
}

func TestReleasedBackupRestores(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	testenv.Must(backup.Restore(t.Context(), "testdata/release-1/backup.zip", datadir.Directory(directory)))
	s := startReleased(t, directory)
	for machine, expected := range map[string]detect.Verdict{"alerted": detect.Tampered, "early": detect.Inconclusive} {
		if run := s.WaitForSignedRun(releasedOpenRuns[machine]); run.Assessment.Verdict != expected {
			t.Errorf("%s: %+v", machine, run.Assessment)
		}
	}
	if jobs := testenv.Must(filepath.Glob(filepath.Join(s.Config.Jobs, "*", "part.gcode"))); len(jobs) != 1 {
		t.Errorf("trusted jobs: %q", jobs)
	}
}

func TestRunIsCheckedWholeAfterStreamsAreDamaged(t *testing.T) {
	testenv.SkipUnlessLong(t)
	truncateSamples := func(directory string) error {
		return filepath.Walk(directory, func(path string, info fs.FileInfo, err error) error {
			if err != nil || filepath.Base(filepath.Dir(filepath.Dir(path))) != "tellwatt_samples" || filepath.Ext(path) != ".blk" {
				return err
			}
			return os.Truncate(path, info.Size()/3)
		})
	}
	for name, damage := range map[string]func(string) error{"deleted": os.RemoveAll, "truncated": truncateSamples} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, tampered := st.Start(t, st.Config(t)), st.Print(t, 5, st.HotBed)
			hook := addHook(s.Client, "phone")
			uploadJob(s.Client, tampered)
			s.AddArmed(ender)
			s.Record("ender", st.Print(t, 4, clean))
			id, parts := st.Call[runResponse](s.Client, "POST /machines/ender/run", []byte(`{"job": "part.gcode"}`)).Run, st.Parts(tampered.Samples, len(tampered.Samples)*3/4)
			s.Push("ender", parts[0])
			waitForState(s.Client, "ender", machines.Alarm)
			testenv.WaitUntil(t, "the recorder", func() bool {
				stored, _ := fileio.Load(string(s.Download(id)), fileio.Options{})
				return len(stored.Samples) == len(parts[0])
			})
			testenv.Check(t, s.Close())
			testenv.Check(t, damage(datadir.Directory(s.Config.Data).Path(datadir.NATS)))
			s = s.Restart()
			s.Push("ender", parts[1])
			s.End("ender")
			checkNothingLostOrDoubled(s.Client, hook, map[string]int{id: len(tampered.Samples)})
		})
	}
}
