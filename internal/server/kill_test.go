package server_test

import (
	"encoding/json"
	"flag"
	"maps"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/hub/runs"
	st "github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

var kills = flag.Int("kills", 5, "how often TestKillsLoseAndDoubleNothing kills the server")

// script pushes tampered runs, one after another, whatever happens to the server.
type script struct {
	machine  string
	simulate func(seed uint64) recording.Run
	// sent holds the number of acknowledged samples of each run.
	sent map[string]int
}

func (s *script) run(p *process, enough *atomic.Bool) {
	for seed := uint64(10); !enough.Load() && !p.t.Failed(); seed++ {
		run, start := s.simulate(seed), runs.RunStart{Job: "part.gcode"}
		start.Layout = run.Layout
		var begun runResponse
		if status, responseBody := p.requestWithRetry("POST /machines/"+s.machine+"/run", st.JSON(start)); json.Unmarshal(responseBody, &begun) != nil || status != http.StatusCreated {
			p.t.Errorf("begin: %d %s", status, responseBody)
		}
		for _, part := range st.Parts(run.Samples, len(run.Samples)/40) {
			if status, responseBody := p.requestWithRetry("POST /machines/"+s.machine+"/samples", st.PushBody(part)); status != http.StatusOK {
				p.t.Errorf("push: %d %s", status, responseBody)
			}
			time.Sleep(15 * time.Millisecond)
		}
		p.requestWithRetry("POST /machines/"+s.machine+"/run/end", nil)
		s.sent[begun.Run] = len(run.Samples)
	}
}

// Two scripts push runs, and a third machine prints through its devices, while the server is killed
// at random moments, start-up among them.
func TestKillsLoseAndDoubleNothing(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	p := startProcess(t)
	c := p.waitForClient()
	hook, trusted := addHook(c, "phone"), st.Print(t, 1, clean)
	uploadJob(c, trusted)
	b := newFakePrinter(t, trusted, true)
	for _, spec := range []store.MachineSpec{ender, arm, {ID: "wired", Devices: b.urls}} {
		c.AddArmed(spec)
	}
	b.announce(recording.Running)
	testenv.WaitUntil(t, "the wired printer to start", func() bool { return st.Call[machines.Machine](c, "GET /machines/wired", nil).Run != "" })

	scripts := []*script{
		{"ender", func(seed uint64) recording.Run { return st.Print(t, seed, st.HotBed) }, map[string]int{}},
		{"arm", func(seed uint64) recording.Run { return st.Cycles(t, seed, 6, 3) }, map[string]int{}},
	}
	var enough atomic.Bool
	var pushing sync.WaitGroup
	for _, s := range scripts {
		pushing.Go(func() { s.run(p, &enough) })
	}
	for range *kills {
		time.Sleep(rand.N(1500 * time.Millisecond))
		p.kill()
		p.start()
	}
	enough.Store(true)
	pushing.Wait()

	c = p.waitForClient()
	wired := st.Call[store.List[store.Run]](c, "GET /runs?machine=wired", nil)
	if wired.Total != 1 {
		t.Fatalf("one print became %d runs", wired.Total)
	}
	b.nextPrint(c, wired.Items[0].ID)
	sent := map[string]int{wired.Items[0].ID: len(c.AssertMatchesCheck(wired.Items[0].ID).Samples)}
	for _, s := range scripts {
		maps.Copy(sent, s.sent)
	}
	checkNothingLostOrDoubled(c, hook, sent)
}

// checkNothingLostOrDoubled takes the number of samples in each of some tampered runs.
func checkNothingLostOrDoubled(c st.Client, hook *st.Webhook, sent map[string]int) {
	t, samples := c.T, 0
	for id, expected := range sent {
		testenv.WaitUntil(t, id+" to be sealed", func() bool {
			status, _, _ := c.Try("GET /runs/"+id+"/record", nil)
			return status == http.StatusOK
		})
		if got := len(c.AssertMatchesCheck(id).Samples); got != expected {
			t.Errorf("run %s has %d of its %d samples", id, got, expected)
		}
		samples += expected
	}
	waitForEmptyOutbox(c)
	notified, repeats := map[string]string{}, 0
	for _, message := range hook.Of(domain.MessageAlert) {
		if first, ok := notified[message.Run]; ok && first != message.ID {
			t.Errorf("run %s made two messages", message.Run)
		} else if ok {
			repeats++
		}
		notified[message.Run] = message.ID
	}
	for id := range sent {
		if notified[id] == "" {
			t.Errorf("no message was sent for run %s", id)
		}
	}
	t.Logf("%d runs, %d samples, %d messages, of which %d were sent again with the same ID", len(sent), samples, len(notified), repeats)
}
