package collector

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

func TestMirrorTakesOnlyWholeJobsAndIsWaitedFor(t *testing.T) {
	b, parent := startUnpreparedBus(t), t.TempDir()
	testenv.Check(t, b.Prepare(t.Context(), bus.Storage{Replicas: 1, SampleBytes: 1 << 20}))
	m := &mirror{bus: b, copies: jobs.Open(filepath.Join(parent, "copies"))}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { m.run(ctx, discardLog) })
	offer := func(id, text, stored string, added int64) bus.TrustedJob {
		hash := fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
		testenv.Check(t, b.Trusted().Put(ctx, hash, strings.NewReader(stored)))
		return bus.TrustedJob{ID: id, Bytes: int64(len(text)), Added: time.UnixMilli(added), Hash: hash}
	}
	for i, text := range []string{"G1 X1 E1\n", "G1 X2 E1\n"} {
		added := 1.7e12 + int64(i)
		list, err := b.PutJobList(ctx, []bus.TrustedJob{
			offer("../outside.gcode", text, text, added), offer("damaged.gcode", "G28\n", "G29\n", added), offer("sub/part.gcode", text, text, added),
		})
		testenv.Check(t, err)
		m.setList(list)
		m.waitForSync(ctx)
		local, err := jobs.Open(parent).List()
		if err != nil || len(local) != 1 || local[0].ID != "copies/sub/part.gcode" || local[0].Added.UnixMilli() != added {
			t.Fatalf("it holds %v, %v", local, err)
		}
		if got, _ := os.ReadFile(local[0].Path()); string(got) != text {
			t.Errorf("got %q, expected %q", got, text)
		}
	}
}
