package bus

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/recording"
)

// StatusInterval is how often collectors and workers report.
const StatusInterval = time.Second

// Health is a collector's report on one machine, in a run or not.
type Health struct {
	Machine string         `json:"machine"`
	Devices []DeviceHealth `json:"devices,omitempty"`
	// Values holds the latest raw readings.
	Values []Value `json:"values,omitempty"`
	// NextJob is the ID of the trusted job that was named for the next print.
	NextJob string `json:"next_job,omitempty"`
	// Spooled counts the batches that wait on the collector's disk.
	Spooled int `json:"spooled,omitempty"`
	// Lost counts the batches that did not fit there, and Late the samples that missed the merge.
	Lost int `json:"lost,omitempty"`
	Late int `json:"late,omitempty"`
}

// DeviceHealth says whether one device delivers.
type DeviceHealth struct {
	Role string `json:"role" doc:"meter, printer host or robot feed"`
	// Essential says that nothing can be checked without it. A printer's host is off with the printer.
	Essential bool `json:"essential"`
	Up        bool `json:"up"`
	// Problem says why not. It holds no secret.
	Problem string `json:"problem,omitempty"`
}

// Value is one finite raw reading, such as "Power", 112.5 and "W".
type Value struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	Unit  string  `json:"unit,omitempty"`
}

// ExtractValues names a sample's finite numbers.
func ExtractValues(sample *recording.Sample, layout recording.Layout) []Value {
	var values []Value
	switch r := sample.Report; sample.Source {
	case recording.Meter:
		values = []Value{{"Power", sample.Watts, "W"}}
	case recording.Host:
		values = []Value{{"Nozzle", r.Nozzle, "°C"}, {"Nozzle target", r.NozzleTarget, "°C"}, {"Bed", r.Bed, "°C"}, {"Bed target", r.BedTarget, "°C"}}
	case recording.Arm:
		for i, name := range layout.Names()[:len(sample.Values)] {
			if layout.Part && name == "part" {
				break // The remaining values are packed text.
			}
			values = append(values, Value{Name: name, Value: sample.Values[i]})
			if i < layout.Joints {
				values[i].Unit = "rad"
			} else if i < layout.PoseWidth() {
				values[i].Unit = "mm"
			}
		}
	}
	return slices.DeleteFunc(values, func(v Value) bool { return math.IsNaN(v.Value) || recording.IsOutOfRange(v.Value) })
}

// MonitorStatus is a worker's report on one machine.
type MonitorStatus struct {
	Machine string `json:"machine"`
	Worker  string `json:"worker"`
	// Run and Model are empty between runs. Model is empty too in a run that is only recorded.
	Run   string `json:"run,omitempty"`
	Model string `json:"model,omitempty"`
	// Problem says why the run cannot be watched.
	Problem string        `json:"problem,omitempty"`
	Status  detect.Status `json:"status,omitempty"`
	// Alerted says that the run has had an alert.
	Alerted bool `json:"alerted,omitempty"`
	// Silent says that no sample of the run has come for a while.
	Silent bool `json:"silent,omitempty"`
	// Progress, Line and Layer are those of the latest reading. Cycles counts a robot's in this run.
	Progress float64 `json:"progress,omitempty"`
	Line     int     `json:"line,omitempty"`
	Layer    int     `json:"layer,omitempty"`
	Cycles   int     `json:"cycles,omitempty"`
	// Points holds the readings since the last report, thinned.
	Points []domain.Point `json:"points,omitempty"`
	// Lag is the seconds from the release of the latest batch to its check.
	Lag float64 `json:"lag,omitempty"`
	// Saved is the sequence in the samples stream that the last checkpoint reached.
	Saved uint64 `json:"saved,omitempty"`
}

// PlotPoints is how many points a plot keeps: ten minutes of a printer, or two of a robot.
const PlotPoints = 600

// AppendPoints adds points to a plot, and drops the oldest past PlotPoints.
func AppendPoints(plot []domain.Point, points ...domain.Point) []domain.Point {
	plot = append(plot, points...)
	return slices.Delete(plot, 0, max(0, len(plot)-PlotPoints))
}

// ReportHealth sends a collector's report. One that gets lost is replaced by the next.
func (b *Bus) ReportHealth(collector string, machines []Health) {
	publishReport(b, healthPrefix+collector, machines)
}

// ReportStatus sends a worker's report.
func (b *Bus) ReportStatus(machines []MonitorStatus) { publishReport(b, statusSubject, machines) }

func publishReport[T Health | MonitorStatus](b *Bus, subject string, machines []T) {
	const perMessage = 200
	for part := range slices.Chunk(machines, perMessage) {
		data, err := marshalList(part)
		if err == nil && b.Connected() {
			err = b.conn.Publish(subject, data)
		}
		if err != nil {
			b.log.Debug("a report was not sent", "error", err)
		}
	}
}

// SubscribeHealth passes collectors' reports to handle until ctx ends.
func (b *Bus) SubscribeHealth(ctx context.Context, handle func(collector string, machines []Health)) error {
	return subscribeReports(ctx, b, healthPrefix+"*", func(subject string, machines []Health) {
		handle(strings.TrimPrefix(subject, healthPrefix), machines)
	})
}

// SubscribeStatus passes workers' reports to handle until ctx ends.
func (b *Bus) SubscribeStatus(ctx context.Context, handle func([]MonitorStatus)) error {
	return subscribeReports(ctx, b, statusSubject, func(_ string, machines []MonitorStatus) { handle(machines) })
}

func subscribeReports[T Health | MonitorStatus](ctx context.Context, b *Bus, subject string, handle func(subject string, machines []T)) error {
	logLimiter := rate.Sometimes{Interval: time.Minute}
	return b.subscribe(ctx, subject, func(message *nats.Msg) {
		if machines, err := unmarshalList[T](message.Data); err != nil {
			logLimiter.Do(func() { b.log.Error("skipped a report", "subject", message.Subject, "error", err) })
		} else {
			handle(message.Subject, machines)
		}
	})
}

func (b *Bus) subscribe(ctx context.Context, subject string, handle nats.MsgHandler) error {
	subscription, err := b.conn.Subscribe(subject, handle)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = subscription.Unsubscribe() })
	return nil
}
