// Package hub is the server's one stateful role. It wires its services together, schedules their
// work, and reports health and metrics.
//
// A service may read any table, but writes another service's only through an injected interface.
// Services validate input and leave authorization to the handlers. A method that changes something
// audits it under the token in its context. Pass any error to domain.MapToHTTPError.
package hub

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/tellwatt/tellwatt/internal/bus"
	trustedjobs "github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/hub/alerts"
	"github.com/tellwatt/tellwatt/internal/hub/jobs"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/hub/models"
	"github.com/tellwatt/tellwatt/internal/hub/notify"
	"github.com/tellwatt/tellwatt/internal/hub/runs"
	"github.com/tellwatt/tellwatt/internal/hub/settings"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
	"github.com/tellwatt/tellwatt/internal/store/signing"
	"github.com/tellwatt/tellwatt/internal/syncutil"
)

// Options are a hub's dependencies and settings.
type Options struct {
	Store     *store.Store
	Bus       *bus.Bus
	Storage   bus.Storage
	Directory datadir.Directory
	Jobs      *trustedjobs.Store
	Log       *slog.Logger
	// Fleet says that collectors may be on other hosts, and so need copies of the jobs.
	Fleet bool
	// URL is where people reach the pages, for links in messages.
	URL string
	// BlindAfter is how long blindness or recovery must last before it is announced.
	BlindAfter time.Duration
}

// Hub holds the services behind the API and the pages.
type Hub struct {
	Machines machines.Service
	Runs     runs.Service
	Alerts   alerts.Service
	Models   models.Service
	Notify   notify.Service
	Jobs     jobs.Service
	Settings settings.Service

	options Options
	metrics *metrics
	// integrityErr is the result of the database's integrity check at the start.
	integrityErr error
	// lifetime ends when the hub stops. Work that outlasts its request runs under it, in background.
	lifetime   context.Context
	background sync.WaitGroup
}

// New opens a hub, which works until ctx ends. Call Run once.
func New(ctx context.Context, options Options) (*Hub, error) {
	db, directory, log := options.Store, options.Directory, options.Log
	key, err := signing.EnsureKey(directory.Path(datadir.Key))
	if err != nil {
		return nil, err
	}
	h := &Hub{options: options, lifetime: ctx, integrityErr: db.CheckIntegrity()}
	h.metrics = newMetrics(h)
	h.Machines = machines.Service{
		Store: db, Bus: options.Bus, Storage: options.Storage, Directory: directory, Log: log, BlindAfter: options.BlindAfter,
		Notifier: &h.Notify, Alerts: &h.Alerts, Runs: &h.Runs, Histories: []machines.History{&h.Runs, &h.Alerts, &h.Models},
	}
	h.Runs = runs.Service{
		Store: db, Bus: options.Bus, Directory: directory, Key: key, Log: log, OnAlert: h.metrics.observeAlertDelay,
		Notifier: &h.Notify, Machines: &h.Machines, Alerts: &h.Alerts, Jobs: &h.Jobs,
	}
	h.Alerts = alerts.Service{Store: db, Log: log, Notifier: &h.Notify, Machines: &h.Machines, Models: &h.Models, Runs: &h.Runs}
	h.Models = models.Service{Store: db, Directory: directory, Log: log, Go: h.start, Machines: &h.Machines, Runs: &h.Runs}
	h.Notify = notify.Service{Store: db, Log: log, BaseURL: options.URL, ListStatuses: h.listStatuses, OnAttempt: h.metrics.countDelivery}
	h.Jobs = jobs.Service{Store: db, Bus: options.Bus, Files: options.Jobs, Log: log, Fleet: options.Fleet, Machines: &h.Machines}
	h.Settings = settings.Service{Store: db, Log: log, CheckHealth: h.CheckHealth, SendHeartbeat: notify.SendHeartbeat}
	// The hub must start even if its storage has failed, in order to announce that.
	if h.Machines.PriorModelID, err = h.Models.InstallPrior(ctx); err != nil {
		log.Error("cannot store the model of untrained printers", "error", err)
	}
	return h, h.Machines.Open(ctx)
}

// Run runs the services until the context given to New ends.
func (h *Hub) Run() {
	defer h.background.Wait()
	h.start(h.Notify.Run)
	h.start(h.monitorStorage)
	h.start(h.Settings.SendHeartbeats)
	h.schedule("announce blindness", time.Second, h.Machines.AnnounceBlindness)
	syncutil.RetryUntilSuccess(h.lifetime, h.options.Log, "prepare NATS", func() error { return h.options.Bus.Prepare(h.lifetime, h.options.Storage) })
	h.start(h.Machines.Run)
	h.start(h.Runs.Run)
	h.start(h.Alerts.SendPauses)
	h.start(h.Alerts.TrackPauses)
	if h.options.Fleet {
		h.start(h.Jobs.Distribute)
	}
	// The first trim comes after every live worker has saved a checkpoint.
	h.schedule("trim the streams", time.Minute, h.Runs.TrimStreams)
	h.schedule("apply late jobs", 5*time.Second, h.Runs.ApplyLateJobs)
	h.schedule("apply retention", 10*time.Minute, h.ApplyRetention)
}

func (h *Hub) start(task func(context.Context)) { h.background.Go(func() { task(h.lifetime) }) }

func (h *Hub) schedule(description string, interval time.Duration, task func(context.Context) error) {
	h.start(func(ctx context.Context) {
		syncutil.Every(ctx, h.options.Log, description, interval, func() error { return task(ctx) })
	})
}

func (h *Hub) listStatuses() (map[string]notify.MachineStatus, error) {
	overview, err := h.Machines.List(machines.Filter{})
	statuses := map[string]notify.MachineStatus{}
	for _, m := range overview.Items {
		statuses[m.ID] = notify.MachineStatus{Name: m.Name, State: string(m.State), Detail: m.Detail, Problem: m.Problem}
	}
	return statuses, err
}

// PublicKey returns the key that `tellwatt verify` needs to check this hub's records.
func (h *Hub) PublicKey() string { return h.Runs.Key.String() }
