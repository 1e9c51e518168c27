package hub

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/hub/notify"
)

type metrics struct {
	registry   *prometheus.Registry
	alertDelay prometheus.Histogram
	deliveries *prometheus.CounterVec
}

// Metrics returns the hub's metrics, which cover its collectors and workers too.
func (h *Hub) Metrics() prometheus.Gatherer { return h.metrics.registry }

func newMetrics(h *Hub) *metrics {
	m := &metrics{
		registry: prometheus.NewRegistry(),
		alertDelay: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "tellwatt_alert_delay_seconds", Help: "Time from the release of the deciding samples to the stored alert.",
			Buckets: []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 60, 600},
		}),
		deliveries: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tellwatt_deliveries_total", Help: "Attempts to deliver a message.",
		}, []string{"outcome"}),
	}
	m.registry.MustRegister(m.alertDelay, m.deliveries, snapshot{h}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

func (m *metrics) observeAlertDelay(delay time.Duration) { m.alertDelay.Observe(delay.Seconds()) }

func (m *metrics) countDelivery(outcome notify.Outcome) {
	m.deliveries.WithLabelValues(string(outcome)).Inc()
}

// snapshot gives the metrics that are read off the hub's state at each scrape.
type snapshot struct{ hub *Hub }

// Describe names no metric in advance, which the registry allows.
func (snapshot) Describe(chan<- *prometheus.Desc) {}

func (s snapshot) Collect(out chan<- prometheus.Metric) {
	family := func(kind prometheus.ValueType, name, help string, labels ...string) func(float64, ...string) {
		desc := prometheus.NewDesc("tellwatt_"+name, help, labels, nil)
		return func(value float64, values ...string) {
			out <- prometheus.MustNewConstMetric(desc, kind, value, values...)
		}
	}
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	overview, overviewErr := s.hub.Machines.List(machines.Filter{})
	sinks, sinksErr := s.hub.Notify.ListSinks()
	size, sizeErr := s.hub.options.Store.StoredBytes()
	if err := errors.Join(overviewErr, sinksErr, sizeErr); err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	states := family(gauge, "machines", "Machines in each state.", "state")
	for _, state := range machines.States {
		states(float64(overview.Counts[state]), string(state))
	}
	var (
		state   = family(gauge, "machine_state", "1 for the state that the machine is in.", "machine", "state")
		blind   = family(gauge, "machine_blind", "1 if the machine cannot be fully checked now, with an open alert or without.", "machine")
		score   = family(gauge, "machine_score", "Evidence of a change; 1 is the alarm threshold.", "machine")
		lag     = family(gauge, "machine_lag_seconds", "How far the check runs behind the samples.", "machine")
		spooled = family(gauge, "machine_spooled_batches", "Batches that wait on the collector's disk.", "machine")
		lost    = family(counter, "machine_lost_batches_total", "Batches that did not fit on the collector's disk.", "machine")
		late    = family(counter, "machine_late_samples_total", "Samples that came too late to be used.", "machine")
		waiting = family(gauge, "messages_waiting", "Messages not delivered yet.", "sink")
	)
	for _, m := range overview.Items {
		state(1, m.ID, string(m.State))
		blind(float64(min(len(m.Problem), 1)), m.ID)
		score(float64(m.Score), m.ID)
		lag(m.Lag, m.ID)
		spooled(float64(m.Spooled), m.ID)
		lost(float64(m.Lost), m.ID)
		late(float64(m.Late), m.ID)
	}
	for _, sink := range sinks {
		waiting(float64(sink.Waiting), sink.ID)
	}
	stats := s.hub.Runs.Stats()
	family(counter, "batches_total", "Batches that the hub has read.")(float64(stats.BatchCount))
	family(gauge, "recording_lag_seconds", "How long the latest batch waited before the hub read it.")(stats.Lag.Seconds())
	family(gauge, "recordings_bytes", "Size of all stored recordings.")(float64(size))
}
