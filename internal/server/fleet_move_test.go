package server_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/bus/fleetkeys"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/server"
	"github.com/tellwatt/tellwatt/internal/server/config"
	st "github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/printsim"
)

func TestSingleBoxMovesIntoAFleetInMidPrint(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	nodes, box := startCluster(t), st.Start(t, st.Config(t))
	hook, sabotaged := addHook(box.Client, "phone"), st.Print(t, 5, st.HotBed)
	box.AddArmed(ender)
	past, key := box.Record("ender", sabotaged), box.Hub.PublicKey()
	underWay, parts := box.Begin("ender", sabotaged.Header), st.Parts(sabotaged.Samples, len(sabotaged.Samples)/3)
	box.Push("ender", parts[0])
	waitForEmptyOutbox(box.Client)

	nodes.waitUntilReady()
	box.Config.NATS, box.Config.Roles = nodes.access(fleetkeys.Core, nodes.addresses), []config.Role{config.Hub, config.Collector}
	moved := box.Restart()
	st.Start(t, nodes.join(fleetkeys.Core, config.Worker))
	for _, part := range parts[1:] {
		moved.Push("ender", part)
	}
	moved.End("ender")
	checkNothingLostOrDoubled(moved.Client, hook, map[string]int{past.ID: len(sabotaged.Samples), underWay: len(sabotaged.Samples)})
	if moved = moved.Restart(); moved.Hub.PublicKey() != key {
		t.Error("the hub signs with another key")
	}

	// A second box would take the first one's machines away.
	other := st.Start(t, st.Config(t))
	testenv.Check(t, other.Close())
	other.Config.NATS = box.Config.NATS
	if _, err := server.Start(other.Config, slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), "another hub's machines") {
		t.Errorf("a second box got %v", err)
	}
}

func TestOneModelServesManyPrintersEachAsAdapted(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	nodes := startCluster(t)
	prints := func(build uint64, attack printsim.Attack, seeds ...uint64) (runs []recording.Run) {
		for _, seed := range seeds {
			setup, err := printsim.NewSetup("marlin", build)
			testenv.Check(t, err)
			recorded, err := printsim.Record(printsim.Config{Setup: setup, Seed: seed, Attack: attack})
			testenv.Check(t, err)
			runs = append(runs, recorded.Run)
		}
		return runs
	}
	farm, err := model.Unmarshal(st.Model(t, recording.Printer))
	testenv.Check(t, err)
	builds := map[string]uint64{"left": 1, "right": 2}
	for id, build := range builds {
		farm, err = model.Train(t.Context(), prints(build, clean, 1, 2), model.Settings{From: farm, Machine: id})
		testenv.Check(t, err)
	}
	file, err := farm.Marshal()
	testenv.Check(t, err)

	nodes.waitUntilReady()
	s := st.Start(t, nodes.join(fleetkeys.Core, config.Hub))
	st.Start(t, nodes.join(fleetkeys.Core, config.Worker))
	shared := st.Call[store.Model](s.Client, "POST /models", file)
	for id := range builds {
		s.AddPushed(id, recording.Printer)
		s.Do("POST /machines/"+id+"/arm", st.JSON(map[string]string{"model": shared.ID}))
	}
	waitForAllMachines(s.Client, "the worker", func(m machines.Machine) bool { return m.Worker != "" })
	for id, build := range builds {
		for expected, attack := range map[detect.Verdict]printsim.Attack{detect.Clean: clean, detect.Tampered: st.HotBed} {
			run := s.Record(id, prints(build, attack, 3)[0])
			if s.AssertMatchesCheck(run.ID); run.Model != shared.ID || run.Assessment.Verdict != expected {
				t.Errorf("%s: a %s print was %+v by model %s", id, expected, run.Assessment, run.Model)
			}
		}
	}
}
