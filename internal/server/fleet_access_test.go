package server_test

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/internal/bus/fleetkeys"
	"github.com/tellwatt/tellwatt/internal/capture/doctor"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/server"
	"github.com/tellwatt/tellwatt/internal/server/config"
	st "github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

// join returns the configuration of some roles in the test's own process.
func (c *cluster) join(key string, roles ...config.Role) config.Config {
	joined := st.Config(c.t)
	joined.NATS, joined.Roles = c.access(key, c.addresses), roles
	return joined
}

func (c *cluster) reload(collectors ...string) {
	_, err := fleetkeys.Update(c.directory, collectors)
	testenv.Check(c.t, err)
	// nats-server 2.15 connects a new account's imports only at the second reload.
	for _, node := range slices.Concat(c.nodes, c.nodes) {
		reloads := func() int {
			log, _ := os.ReadFile(node.Args[len(node.Args)-1])
			return bytes.Count(log, []byte("Reloaded server configuration"))
		}
		before := reloads()
		testenv.Check(c.t, node.Process.Signal(syscall.SIGHUP))
		testenv.WaitUntil(c.t, "the reload", func() bool { return reloads() > before })
	}
}

// subscribeToAll returns a function that gives all that a connection has been able to receive so far.
func subscribeToAll(t *testing.T, conn *nats.Conn) func() []*nats.Msg {
	subscription, err := conn.SubscribeSync(">")
	testenv.Check(t, err)
	testenv.Check(t, conn.Flush())
	var received []*nats.Msg
	return func() []*nats.Msg {
		for message, err := subscription.NextMsg(time.Millisecond); err == nil; message, err = subscription.NextMsg(time.Millisecond) {
			received = append(received, message)
		}
		return received
	}
}

func TestCollectorsKeyReachesOnlyItsOwnMachines(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	nodes := startCluster(t, "shed")
	nodes.waitUntilReady()
	core, _ := nodes.dial(fleetkeys.Core)
	shed, _ := nodes.dial(fleetkeys.Collector("shed"))
	receivedByCore, receivedByShed := subscribeToAll(t, core), subscribeToAll(t, shed)

	// A collector that is added later gets its passwords and commands.
	nodes.reload("hall")
	s := st.Start(t, nodes.join(fleetkeys.Core, config.Hub, config.Worker))
	hall := nodes.join(fleetkeys.Collector("hall"), config.Collector)
	hall.Collector = "hall"
	st.Start(t, hall)
	s.AddArmed(store.MachineSpec{ID: "ender", Collector: "hall", Devices: newFakePrinter(t, st.Print(t, 1, clean), false).urls})
	waitForAllMachines(s.Client, "readings", func(m machines.Machine) bool { return len(m.Values) >= 3 })
	if report := st.Call[doctor.Report](s.Client, "POST /machines/ender/doctor?seconds=0.5", nil); len(report.Devices) != 2 {
		t.Errorf("the doctor: %+v", report)
	}

	const forged = "forged"
	foreign := []string{
		"tellwatt.samples.hall." + forged, "tellwatt.findings." + forged, "tellwatt.health.hall", "tellwatt.orders.hall", "tellwatt.command.hall.pause",
		"tellwatt.live", "$KV.tellwatt_watches." + forged, "$O.tellwatt_jobs_hall.C." + forged, "$O.tellwatt_models.C." + forged,
		"$JS.API.STREAM.MSG.GET.tellwatt_samples", "$JS.API.STREAM.PURGE.tellwatt_samples", "$JS.API.CONSUMER.CREATE.tellwatt_samples",
		"$O.tellwatt_trusted.C." + forged, "$O.tellwatt_trusted.M." + forged, "$JS.API.STREAM.PURGE.OBJ_tellwatt_trusted",
		"$JS.API.STREAM.MSG.DELETE.OBJ_tellwatt_trusted", "$JS.API.STREAM.UPDATE.OBJ_tellwatt_trusted", "$JS.API.STREAM.DELETE.OBJ_tellwatt_trusted",
	}
	for _, subject := range foreign {
		testenv.Check(t, shed.PublishRequest(subject, nats.NewInbox(), []byte(forged)))
		// JetStream's response must not go there either.
		testenv.Check(t, shed.PublishRequest("tellwatt.samples.shed.own", subject, nil))
		testenv.Check(t, shed.PublishRequest("$JS.API.STREAM.INFO.OBJ_tellwatt_trusted", subject, nil))
	}
	testenv.WaitUntil(t, "its own batch to be stored", func() bool {
		ack, err := shed.Request("tellwatt.samples.shed.own", nil, time.Second)
		return err == nil && !bytes.Contains(ack.Data, []byte("error"))
	})
	for _, message := range receivedByCore() {
		if string(message.Data) == forged || strings.HasSuffix(message.Subject, forged) {
			t.Errorf("it reached %s", message.Subject)
		}
	}
	for _, message := range receivedByShed() {
		if bytes.Contains(message.Data, []byte(fake.Password)) || bytes.Contains(message.Data, []byte("ender")) {
			t.Errorf("it received %s: %s", message.Subject, message.Data)
		}
	}

	testenv.Check(t, os.Remove(filepath.Join(nodes.directory, fleetkeys.Collector("shed"))))
	nodes.reload()
	testenv.WaitUntil(t, "the deleted key to be shut out", func() bool { return !shed.IsConnected() })
}

func TestClusterNeedsAKeyAndMustBeTrusted(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	nodes := startCluster(t)
	nodes.waitUntilReady()
	untrusted, _ := createCertificate(t)
	for expected, invalidate := range map[string]func(*config.NATS){
		"authorization violation": func(access *config.NATS) { access.NKey = "" },
		"unknown authority":       func(access *config.NATS) { access.CA = untrusted.Certificate },
	} {
		c := nodes.join(fleetkeys.Core, config.Worker)
		invalidate(&c.NATS)
		file, err := os.Create(filepath.Join(t.TempDir(), "log"))
		testenv.Check(t, err)
		running, err := server.Start(c, slog.New(slog.NewTextHandler(file, nil)))
		testenv.Check(t, err)
		testenv.WaitUntil(t, "the log to say "+expected, func() bool {
			log, _ := os.ReadFile(file.Name())
			return bytes.Contains(bytes.ToLower(log), []byte(expected))
		})
		testenv.Check(t, errors.Join(running.Close(), file.Close()))
	}
}
