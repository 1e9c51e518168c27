package notify

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/syncutil"
)

// statusRefreshInterval is how often an unchanged status is published again. Home Assistant expires
// one that is not, so a hub that has died does not stay "watching".
const statusRefreshInterval = time.Minute

// MachineStatus is what MQTT sinks are told of a machine's status.
type MachineStatus struct {
	Name    string `json:"machine"`
	State   string `json:"state"`
	Detail  string `json:"detail"`
	Problem string `json:"problem,omitempty"`
}

// mirrorStatuses keeps an MQTT sink's retained status topics current until ctx ends. They bypass the
// outbox, since only the latest value matters. It returns at once for any other sink.
func (s *Service) mirrorStatuses(ctx context.Context, spec store.SinkSpec) {
	address, err := domain.ParseSecretURL(spec.URL)
	if err != nil || !strings.HasPrefix(address.Scheme, "mqtt") {
		return
	}
	var published map[string]MachineStatus
	var refreshTime time.Time
	for syncutil.Sleep(ctx, time.Second) {
		syncutil.RetryUntilSuccess(ctx, s.Log, "publish statuses to "+spec.ID, func() error {
			current, err := s.ListStatuses()
			isRefreshDue := time.Since(refreshTime) >= statusRefreshInterval
			if err != nil || (!isRefreshDue && maps.Equal(current, published)) {
				return err
			}
			if err := publishStatuses(ctx, address, published, current, isRefreshDue); err != nil {
				// A broker that refuses the password must not be asked twice a second.
				syncutil.Sleep(ctx, 10*time.Second)
				return err
			}
			if published = current; isRefreshDue {
				refreshTime = time.Now()
			}
			return nil
		})
	}
}

// publishStatuses publishes the statuses that have changed, or all, and clears those of deleted machines.
func publishStatuses(ctx context.Context, address *url.URL, previous, current map[string]MachineStatus, includeUnchanged bool) error {
	topics, err := parseTopics(address)
	var publications []publication
	add := func(id string, state, status []byte) {
		publications = append(publications,
			publication{topics.buildTopic(toTopicLevel(id), "status"), status, true}, publication{topics.buildTopic(toTopicLevel(id), "state"), state, true})
	}
	for id, status := range current {
		if previous[id].Name != status.Name {
			discovery, discoveryErr := topics.buildDiscovery(toTopicLevel(id), toSingleLine(status.Name))
			publications, err = append(publications, discovery...), errors.Join(err, discoveryErr)
		}
		if includeUnchanged || previous[id] != status {
			payload, encodeErr := encodeJSON(status)
			add(id, []byte(status.State), payload)
			err = errors.Join(err, encodeErr)
		}
	}
	for id := range previous {
		if _, exists := current[id]; !exists {
			add(id, nil, nil)
		}
	}
	if err != nil || len(publications) == 0 {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	if err := publish(ctx, address, publications); err != nil {
		return sanitizeError(ctx, err)
	}
	return nil
}
