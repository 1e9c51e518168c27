package collector

import (
	"errors"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

// The first release wrote this spool in mid-print, after its link had gone down.
func TestReleasedSpoolOpensAndDrains(t *testing.T) {
	directory := testenv.Unzip(t, "testdata/release-1-spool.zip")
	b := startUnpreparedBus(t)
	o, open, stop := startPublisher(t, b, directory)
	defer stop()
	assignment := testenv.Must(o.spool.assignments())["ender"]
	header := testenv.Must(open.Header.Header(o.spool.runJobs("ender", open.ID).open))
	if len(assignment.Devices) != 2 || assignment.Created != open.Created || open.Run.JobName != "part.gcode" || open.Last < open.Run.Start || header.Job == nil || o.spooled.Load() == 0 {
		t.Fatalf("order %+v, run %+v, %d batches", assignment, open, o.spooled.Load())
	}
	testenv.Check(t, b.Prepare(t.Context(), bus.Storage{Replicas: 1, SampleBytes: 1 << 20}))
	testenv.WaitUntil(t, "the spool to drain", func() bool { return o.spooled.Load() == 0 })
	if last := testenv.Must(b.LastBatch(t.Context(), ender)); last.Run != open.ID || len(last.Samples) == 0 || o.lost.Load() > 0 {
		t.Errorf("the last batch is %+v, and %d were lost", last, o.lost.Load())
	}
}

func TestNewerSpoolIsRefused(t *testing.T) {
	directory := t.TempDir()
	s := testenv.Must(openSpool(directory))
	testenv.Check(t, s.db.Update(func(tx *bbolt.Tx) error { return tx.Bucket(singles).Put(versionKey, []byte{spoolVersion + 1}) }))
	testenv.Check(t, s.db.Close())
	if _, err := openSpool(directory); !errors.Is(err, bus.ErrNewerVersion) {
		t.Errorf("got %v", err)
	}
}
