package collector

import (
	"os"
	"path/filepath"

	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/recording"
)

// heatUpLog keeps on disk the samples that a printer's capture holds back before a run. A sensor that
// reads wrong from the start shows only there, so a restart must not lose them. It is not synced, and
// a failure to write it is left to show in the spool, which is on the same disk.
type heatUpLog struct {
	path string
	file *os.File
	// unwritten holds the samples after writtenTime, since a write for each is most of a capture's cost.
	unwritten   bus.Samples
	writtenTime float64
}

func (s *spool) openHeatUpLog(machine string) *heatUpLog {
	return &heatUpLog{path: filepath.Join(s.directory, "heat-ups", machine)}
}

// take returns what the last process left, and clears it.
func (h *heatUpLog) take() (samples []recording.Sample) {
	data, _ := os.ReadFile(h.path)
	h.clear()
	filter := bus.SampleFilter{Header: domain.RunHeader{Kind: recording.Printer}}
	for sample := range bus.Samples(data).ValidPrefix().All {
		if filter.Admit(sample) {
			samples = append(samples, *sample)
		}
	}
	return samples
}

func (h *heatUpLog) add(sample *recording.Sample) {
	const writeIntervalSeconds = 5
	if h.unwritten = h.unwritten.Append(sample); sample.Time >= h.writtenTime+writeIntervalSeconds {
		h.writtenTime = sample.Time
		h.write()
	}
}

func (h *heatUpLog) write() {
	if len(h.unwritten) == 0 {
		return
	}
	if h.file == nil && os.MkdirAll(filepath.Dir(h.path), 0o700) == nil {
		h.file, _ = os.Create(h.path)
	}
	_, _ = h.file.Write(h.unwritten)
	h.unwritten = h.unwritten[:0]
}

func (h *heatUpLog) close() {
	h.write()
	h.file.Close()
	h.file = nil
}

func (h *heatUpLog) clear() {
	h.unwritten, h.writtenTime = nil, 0
	h.close()
	os.Remove(h.path)
}
