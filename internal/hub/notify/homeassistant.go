package notify

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/tellwatt/tellwatt/internal/domain"
)

// topics lays out what a message publishes, and how Home Assistant finds it:
// https://www.home-assistant.io/integrations/mqtt/#mqtt-discovery
type topics struct{ base, discovery string }

type entity struct {
	Name            string               `json:"name"`
	UniqueID        string               `json:"unique_id"`
	StateTopic      string               `json:"state_topic"`
	DeviceClass     string               `json:"device_class,omitempty"`
	EventTypes      []domain.MessageKind `json:"event_types,omitempty"`
	AttributesTopic string               `json:"json_attributes_topic,omitempty"`
	ExpireAfter     int                  `json:"expire_after,omitempty"`
	Device          device               `json:"device"`
}

type device struct {
	Identifiers  []string `json:"identifiers"`
	Name         string   `json:"name"`
	Manufacturer string   `json:"manufacturer"`
}

type event struct {
	Type domain.MessageKind `json:"event_type"`
	domain.Message
}

// sensorChanges holds the sensor that each kind of message sets, and its new state.
var sensorChanges = map[domain.MessageKind]struct{ sensor, state string }{
	domain.MessageAlert: {"alarm", "ON"}, domain.MessageCleared: {"alarm", "OFF"}, domain.MessageBlind: {"blind", "ON"}, domain.MessageRecovered: {"blind", "OFF"},
}

func (t topics) buildPublications(m domain.Message) ([]publication, error) {
	machine := toTopicLevel(cmp.Or(m.MachineID, m.Machine, "tellwatt"))
	buildPublications, err := t.buildDiscovery(machine, cmp.Or(sanitizeMessage(m).Machine, machine))
	if err != nil {
		return nil, err
	}
	if change, ok := sensorChanges[m.Kind]; ok {
		buildPublications = append(buildPublications, publication{t.buildTopic(machine, change.sensor), []byte(change.state), true})
	}
	payload, err := encodeJSON(event{m.Kind, m})
	return append(buildPublications, publication{t.buildTopic(machine, "event"), payload, false}), err
}

func (t topics) buildTopic(machine, object string) string {
	return t.base + "/" + machine + "/" + object
}

func (t topics) buildDiscovery(machine, name string) ([]publication, error) {
	if t.discovery == "off" {
		return nil, nil
	}
	node := toTopicLevel(t.base) + "_" + machine
	var buildPublications []publication
	for _, e := range []struct {
		component, object string
		entity
	}{
		{"binary_sensor", "alarm", entity{Name: "Alarm", DeviceClass: "problem"}},
		{"binary_sensor", "blind", entity{Name: "Blind", DeviceClass: "problem"}},
		{"sensor", "state", entity{Name: "State", AttributesTopic: t.buildTopic(machine, "status"), ExpireAfter: int(3 * statusRefreshInterval.Seconds())}},
		{"event", "event", entity{Name: "Event", EventTypes: []domain.MessageKind{domain.MessageAlert, domain.MessageCleared, domain.MessageBlind, domain.MessageRecovered, domain.MessagePause, domain.MessageNotice, domain.MessageUnchecked, domain.MessageTest}}},
	} {
		e.UniqueID, e.StateTopic = node+"_"+e.object, t.buildTopic(machine, e.object)
		e.Device = device{[]string{node}, name, "tellwatt"}
		config, err := encodeJSON(e.entity)
		if err != nil {
			return nil, err
		}
		buildPublications = append(buildPublications, publication{strings.Join([]string{t.discovery, e.component, node, e.object, "config"}, "/"), config, true})
	}
	return buildPublications, nil
}

// toTopicLevel keeps to the characters that discovery allows. A hash distinguishes altered names.
func toTopicLevel(name string) string {
	const maxLevel = 64
	level := strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
	if level == name && len(level) <= maxLevel {
		return level
	}
	return fmt.Sprintf("%.*s_%.4x", maxLevel, level, sha256.Sum256([]byte(name)))
}
