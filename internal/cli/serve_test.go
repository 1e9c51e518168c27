package cli

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
	st "github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
	"github.com/tellwatt/tellwatt/sim/printsim"
)

func saveAs(t *testing.T, name string, data []byte) string {
	path := filepath.Join(t.TempDir(), name)
	testenv.Check(t, os.WriteFile(path, data, 0o600))
	return path
}

func expectExit(t *testing.T, code int, says string, args ...string) {
	t.Helper()
	if got := tellwatt(t, args...); got.code != code || !strings.Contains(got.stdout+got.stderr, says) {
		t.Errorf("%q: %+v, expected %d and %q", args, got, code, says)
	}
}

// untilListening keeps what serve prints, and ends it as soon as it has started.
type untilListening struct {
	strings.Builder
	stop context.CancelFunc
}

func (u *untilListening) Write(p []byte) (int, error) {
	u.stop()
	return u.Builder.Write(p)
}

func TestServeTakesFlagsOverItsFileAndPrintsTheTokenOnce(t *testing.T) {
	testenv.SkipUnlessLong(t)
	data := t.TempDir()
	model := saveAs(t, "arm.model", st.Model(t, recording.Robot))
	file := saveAs(t, "tellwatt.yaml", []byte("listen: nowhere\njobs: jobs\nmachines: [{name: Arm, kind: robot, model: '"+model+"'}]\n"))
	var tokens []string
	for range 2 {
		ctx, stop := context.WithCancel(t.Context())
		out := &untilListening{stop: stop}
		if code := Run(ctx, []string{"serve", "--config", file, "--data", data, "--listen", "127.0.0.1:0"}, nil, out, t.Output()); code != 0 {
			t.Fatalf("exit code %d", code)
		}
		tokens = append(tokens, regexp.MustCompile(`tw_\w+`).FindAllString(out.String(), -1)...)
	}
	if len(tokens) != 1 {
		t.Fatalf("it printed the tokens %q", tokens)
	}

	c := st.Config(t)
	c.Data = data
	s := st.Start(t, c)
	s.Token = strings.TrimSpace(tellwatt(t, "token", "--data", data, "--scope", "read", "screen").stdout)
	if arm := st.Call[machines.Machine](s.Client, "GET /machines/arm", nil); !arm.Armed || arm.FromFile || len(arm.Earlier) != 1 {
		t.Errorf("the machine that has left the file: %+v", arm)
	}
	expectExit(t, exitError, "another tellwatt", "serve", "--data", data, "--listen", "127.0.0.1:0")
	expectExit(t, exitError, "--listen", "serve", "--data", t.TempDir(), "--listen", strings.TrimPrefix(s.URL, "http://"))
}

func TestVerify(t *testing.T) {
	testenv.SkipUnlessLong(t)
	s := st.Start(t, st.Config(t))
	s.AddArmed(store.MachineSpec{ID: "ender", Kind: recording.Printer})
	good, bad := s.Record("ender", st.Print(t, 4, printsim.Attack{})), s.Record("ender", st.Print(t, 5, st.HotBed))
	key, directory := "--key="+s.Hub.PublicKey(), string(s.Download(good.ID))
	record := s.Do("GET /runs/"+good.ID+"/record", nil)
	packed := saveAs(t, "run.zip", s.Do("GET /runs/"+good.ID+"/recording", nil))

	expectExit(t, 0, "its recording are genuine", "verify", key, "--job", filepath.Join(directory, "job.gcode"), packed)
	expectExit(t, 0, "its recording are genuine", "verify", "--data", s.Config.Data, directory)
	expectExit(t, 0, "was not checked", "verify", key, saveAs(t, "record.json", record))
	expectExit(t, 1, "tampered", "verify", key, string(s.Download(bad.ID)))
	expectExit(t, 1, "another key", "verify", "--key", strings.Repeat("1", 64), packed)
	expectExit(t, 1, "not the record of", "verify", key, "--job", saveAs(t, "other.gcode", []byte("G28\nG1 X10 E1\n")), packed)
	expectExit(t, 1, "changed", "verify", key, saveAs(t, "record.json", []byte(strings.Replace(string(record), `"eyJ`, `"eyK`, 1))))
	expectExit(t, exitError, "--key", "verify", "--data", t.TempDir(), packed)
	expectExit(t, exitError, "not a signed record", "verify", key, filepath.Join(directory, "power.csv"))

	testenv.Check(t, os.WriteFile(filepath.Join(directory, "host.gcode"), nil, 0o600))
	expectExit(t, 1, `"host.gcode" was added`, "verify", key, directory)
	testenv.Check(t, os.Truncate(filepath.Join(directory, "power.csv"), 100))
	expectExit(t, 1, "power.csv was changed", "verify", key, directory)
}

func TestBackupOfARunningServerRestores(t *testing.T) {
	testenv.SkipUnlessLong(t)
	s := st.Start(t, st.Config(t))
	s.AddArmed(store.MachineSpec{ID: "ender", Kind: recording.Printer})
	tampered := st.Print(t, 5, st.HotBed)
	finished := s.Record("ender", tampered)
	cut := s.Begin("ender", tampered.Header)
	testenv.WaitUntil(t, "the second run", func() bool { run, _ := s.Hub.Runs.Get(cut); return run.Header.Kind != "" })

	file, c := filepath.Join(t.TempDir(), "backup.zip"), st.Config(t)
	expectExit(t, 0, "Backed up", "backup", "--data", s.Config.Data, file)
	expectExit(t, exitError, "overwrites nothing", "backup", "--data", s.Config.Data, file)
	expectExit(t, exitError, "no server's data", "backup", "--data", c.Data, file+"2")
	whole, err := os.ReadFile(file)
	testenv.Check(t, err)
	expectExit(t, exitError, "not a whole backup", "restore", "--data", c.Data, saveAs(t, "cut.zip", whole[:len(whole)/2]))
	expectExit(t, exitError, "lacks "+datadir.Database, "restore", "--data", c.Data, saveAs(t, "run.zip", s.Do("GET /runs/"+finished.ID+"/recording", nil)))
	own := filepath.Join(c.Data, datadir.Runs, "notes.txt")
	testenv.Check(t, os.WriteFile(own, nil, 0o600))
	expectExit(t, exitError, "holds runs already", "restore", "--data", c.Data, file)
	testenv.Check(t, os.Remove(own))
	expectExit(t, 0, "Restored", "restore", "--data", c.Data, file)
	for _, part := range []string{datadir.Database, datadir.Key, datadir.Models, datadir.Runs} {
		if info, err := os.Stat(filepath.Join(c.Data, part)); err != nil || (info.Mode()&0o077 != 0 && runtime.GOOS != "windows") {
			t.Errorf("the restored %s is open to others: %v, %v", part, info, err)
		}
	}
	expectExit(t, exitError, "overwrites nothing", "restore", "--data", c.Data, file)

	restored := st.Start(t, c)
	restored.Token = s.Token
	restored.AssertMatchesCheck(finished.ID)
	restored.WaitForSignedRun(cut)
	next := restored.Record("ender", tampered)
	restored.AssertMatchesCheck(next.ID)
	expectExit(t, 1, "are genuine", "verify", "--key", s.Hub.PublicKey(), string(restored.Download(next.ID)))
}

func TestBackupCarriesTheTrustedJobsAndAllThatWasSetUp(t *testing.T) {
	testenv.SkipUnlessLong(t)
	s := st.Start(t, st.Config(t))
	s.AddArmed(store.MachineSpec{ID: "ender", Kind: recording.Printer})
	s.Do("PUT /sinks/phone", st.JSON(map[string]string{"url": st.NewWebhook(t).URL}))
	s.Do("PUT /settings", st.JSON(store.Settings{KeepDays: 7, KeepGigabytes: 1}))
	for i, x := range []string{"30", "10", "20"} {
		added := st.Call[jobs.Entry](s.Client, "POST /jobs?name=part.gcode", []byte("G28\nG1 X"+x+" E1\n"))
		when := time.Unix(1.7e9+int64(i), 0)
		testenv.Check(t, os.Chtimes(filepath.Join(s.Config.Jobs, added.ID), when, when))
	}

	// The second backup is of a restored directory that no server has used yet.
	c, data := st.Config(t), s.Config.Data
	for _, next := range []string{t.TempDir(), c.Data} {
		file := filepath.Join(t.TempDir(), "backup.zip")
		expectExit(t, 0, "jobs (3)", "backup", "--data", data, file)
		expectExit(t, 0, "Restored", "restore", "--data", next, file)
		data = next
	}
	expectExit(t, exitError, "--jobs", "serve", "--data", c.Data, "--jobs", filepath.Join(c.Data, datadir.RestoredJobs), "--listen", "127.0.0.1:0")
	restored := st.Start(t, c)
	restored.Token = s.Token
	for _, list := range []string{"jobs", "sinks", "settings", "tokens", "models", "audit", "key"} {
		if got, expected := restored.Do("GET /"+list, nil), s.Do("GET /"+list, nil); !bytes.Equal(got, expected) {
			t.Errorf("%s: got %s, expected %s", list, got, expected)
		}
	}
	restored.Do("POST /machines/ender/run", []byte(`{"job": "part.gcode"}`))
	restored.Do("DELETE /jobs?name=part.gcode", nil)
	if back, err := restored.Restart().Hub.Jobs.List(); err != nil || len(back) > 0 {
		t.Errorf("after their removal and a restart, the jobs are %v, %v", back, err)
	}
}

func TestServeRefusesDirectoryWithForeignFiles(t *testing.T) {
	data := t.TempDir()
	own := filepath.Join(data, datadir.Scratch, "thesis")
	testenv.Check(t, os.MkdirAll(own, 0o700))
	for range 2 {
		expectExit(t, exitError, "holds scratch already", "restore", "--data", data, zipDeclaring(t, 0))
	}
	expectExit(t, exitError, "holds scratch already", "serve", "--data", data, "--listen", "127.0.0.1:0")
	_, err := os.Stat(own)
	testenv.Check(t, err)
}

// zipDeclaring returns a small zip file whose two entries each claim to unpack to a size.
func zipDeclaring(t *testing.T, size uint64) string {
	var data bytes.Buffer
	packed := zip.NewWriter(&data)
	for _, name := range []string{datadir.Database, datadir.Key} {
		_, err := packed.CreateRaw(&zip.FileHeader{Name: name, Method: zip.Deflate, UncompressedSize64: size})
		testenv.Check(t, err)
	}
	testenv.Check(t, packed.Close())
	return saveAs(t, "file.zip", data.Bytes())
}

func TestOversizedAndCutZipFilesAreRefused(t *testing.T) {
	key := "--key=" + strings.Repeat("1", 64)
	for _, size := range []uint64{200 << 20, 1 << 63} {
		expectExit(t, exitError, "unpacks to more", "restore", "--data", t.TempDir(), zipDeclaring(t, size))
		expectExit(t, exitError, "unpacks to more", "verify", key, zipDeclaring(t, size))
	}
	expectExit(t, exitError, "not a valid zip file", "verify", key, saveAs(t, "cut.zip", []byte("PK\x03\x04")))
}

func TestCommandsFindDataThroughConfigFile(t *testing.T) {
	other, s := st.Start(t, st.Config(t)), st.Start(t, st.Config(t))
	t.Setenv("TELLWATT_DATA", other.Config.Data)
	file := saveAs(t, "tellwatt.yaml", st.JSON(map[string]string{"data": s.Config.Data}))
	s.Token = strings.TrimSpace(tellwatt(t, "token", "--config", file, "night").stdout)
	s.Do("GET /machines", nil)
	t.Setenv("TELLWATT_CONFIG", file)
	backup := filepath.Join(t.TempDir(), "backup.zip")
	expectExit(t, 0, "Backed up "+s.Config.Data, "backup", backup)
	expectExit(t, exitError, "using "+s.Config.Data, "restore", backup)
	expectExit(t, 0, other.Config.Data, "token", "--data", other.Config.Data, "day")
}

func TestCommandsFindJobsThroughConfigFile(t *testing.T) {
	directory, otherDirectory := t.TempDir(), t.TempDir()
	t.Setenv("TELLWATT_JOBS", otherDirectory)
	file := saveAs(t, "tellwatt.yaml", st.JSON(map[string]string{"jobs": directory}))
	expectExit(t, 0, directory, "job", "add", "--config", file, saveAs(t, "part.gcode", []byte("G28\nG1 X10 E1\n")))
	t.Setenv("TELLWATT_CONFIG", file)
	expectExit(t, 0, "part.gcode", "job", "list")
	expectExit(t, 0, "no trusted jobs in "+otherDirectory, "job", "list", "--jobs", otherDirectory)
	// The job is looked up before the robot is found not to need one.
	expectExit(t, exitError, "--job is for printers", "record", "--job", "part.gcode", simDevices(t, 1, "--minutes", "1", "rtde"))
	for _, command := range [][]string{{"job", "list"}, {"record", "stdin:"}, {"doctor"}} {
		expectExit(t, exitError, "line 1", append(command, "--config", saveAs(t, "tellwatt.yaml", []byte("jbos: x")))...)
	}
}

func TestJobAddReportsEachFileOfSeveral(t *testing.T) {
	got := tellwatt(t, "job", "add", "--jobs", t.TempDir(), saveAs(t, "a.gcode", []byte("Dear diary")), saveAs(t, "b.gcode", []byte("G28\nG1 X10 E1\n")), "c.gcode")
	if got.code != exitError || !strings.Contains(got.stderr, "a.gcode") || !strings.Contains(got.stdout, "b.gcode") || !strings.Contains(got.stderr, "c.gcode") {
		t.Errorf("got %+v", got)
	}
}

func TestBackupWarnsOfOpenRunsUnlessAServerFlushes(t *testing.T) {
	s, run := st.Start(t, st.Config(t)), st.Cycles(t, 2, 1, 0)
	expectWarning := func(expected bool) {
		t.Helper()
		got := tellwatt(t, "backup", "--data", s.Config.Data, filepath.Join(t.TempDir(), "backup.zip"))
		if got.code != 0 || strings.Contains(got.stderr, "may lack their last three minutes") != expected {
			t.Errorf("got %+v, expected a warning: %t", got, expected)
		}
	}
	s.AddPushed("arm", recording.Robot)
	s.Begin("arm", run.Header)
	expectWarning(false)
	testenv.Check(t, s.Close())
	expectWarning(true)
	s = s.Restart()
	s.End("arm")
	testenv.Check(t, s.Close())
	expectWarning(false)
}

func TestRestoreKeepsLatestSamplesAndOddJobNamesAndListsTokens(t *testing.T) {
	s, run := st.Start(t, st.Config(t)), st.Cycles(t, 2, 1, 0)
	s.AddPushed("arm", recording.Robot)
	s.Do("POST /tokens", []byte(`{"name": "contractor", "scope": "push"}`))
	testenv.Check(t, os.WriteFile(filepath.Join(s.Config.Jobs, `left\right.gcode`), []byte("G28\nG1 X10 E1\n"), 0o600))
	id := s.Begin("arm", run.Header)
	s.Push("arm", run.Samples)

	backup, c := filepath.Join(t.TempDir(), "backup.zip"), st.Config(t)
	expectExit(t, 0, "jobs (1)", "backup", "--data", s.Config.Data, backup)
	expectExit(t, 0, `"contractor" (push)`, "restore", "--data", c.Data, backup)
	restored := st.Start(t, c)
	restored.Token = s.Token
	restored.WaitForSignedRun(id)
	if got, expected := restored.Do("GET /jobs", nil), `left\\right.gcode`; !strings.Contains(string(got), expected) {
		t.Errorf("the jobs are %s", got)
	}
	if got := testenv.Must(fileio.Load(string(restored.Download(id)), fileio.Options{})); len(got.Samples) != len(run.Samples) {
		t.Errorf("%d of %d samples were restored", len(got.Samples), len(run.Samples))
	}
}

func TestNewerBackupIsRefused(t *testing.T) {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	testenv.Check(t, errors.Join(archive.SetComment("tellwatt backup, format 99"), archive.Close()))
	expectExit(t, exitError, "upgrade tellwatt", "restore", "--data", t.TempDir(), saveAs(t, "backup.zip", data.Bytes()))
}

func TestCheckReadsRunsAsServerHandsThemOut(t *testing.T) {
	testenv.SkipUnlessLong(t)
	s := st.Start(t, st.Config(t))
	for kind, run := range map[recording.Kind]recording.Run{recording.Printer: st.Print(t, 5, st.HotBed), recording.Robot: st.Cycles(t, 2, 3, 3)} {
		s.AddPushed(string(kind), kind)
		id, model := s.Record(string(kind), run).ID, saveAs(t, "model", st.Model(t, kind))
		archive := saveAs(t, "run.zip", s.Do("GET /runs/"+id+"/recording", nil))
		// Alert IDs derive from the recording's name.
		directory := filepath.Join(t.TempDir(), "run.zip")
		testenv.Check(t, os.Rename(string(s.Download(id)), directory))
		unpacked := tellwatt(t, "check", "--json", "--model", model, directory)
		if packed := tellwatt(t, "check", "--json", "--model", model, archive); packed != unpacked || packed.code != 1 {
			t.Errorf("%s: the zip file gave %+v, and the directory %+v", kind, packed, unpacked)
		}
		expectExit(t, exitError, "cut.zip: ", "check", "--model", model, saveAs(t, "cut.zip", []byte("PK\x03\x04")))
	}
}
