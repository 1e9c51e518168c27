package bus

import (
	"context"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/domain"
)

// StoredRunQuery asks the hub about one of a machine's runs.
type StoredRunQuery struct {
	Machine string `json:"machine"`
	// Run is empty for the machine's newest unsealed run. The response then has no Samples, Alerts or Notices.
	Run string `json:"run,omitempty"`
}

// StoredRun is what the hub has recorded of a run, from which a worker can check it again.
type StoredRun struct {
	// ID is empty if the hub has not seen the run begin.
	ID string `json:"id,omitempty"`
	// Assessed says that the run has its verdict. No further field is set then.
	Assessed bool             `json:"assessed,omitempty"`
	Header   domain.RunHeader `json:"header,omitzero"`
	Model    string           `json:"model,omitempty"`
	Ended    bool             `json:"ended,omitempty"`
	// Samples is the hash of a blob in Models with the samples up to the batch Number.
	Samples string          `json:"samples,omitempty"`
	Number  uint64          `json:"number,omitempty"`
	Alerts  []detect.Alert  `json:"alerts,omitempty"`
	Notices []detect.Notice `json:"notices,omitempty"`
}

// QueryStoredRun sends one query to the hub, and waits for the response until ctx ends.
func (b *Bus) QueryStoredRun(ctx context.Context, query StoredRunQuery) (StoredRun, error) {
	return request[StoredRun](ctx, b, storedRunSubject, query)
}

// ServeStoredRuns answers workers' queries until ctx ends.
func (b *Bus) ServeStoredRuns(ctx context.Context, handle func(StoredRunQuery) (StoredRun, error)) error {
	return serveRequests(ctx, b, storedRunSubject, func(_ string, query StoredRunQuery) (StoredRun, error) { return handle(query) })
}
