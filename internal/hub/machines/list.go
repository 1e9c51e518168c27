package machines

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/recording"
)

// Filter selects machines. Empty fields match all.
type Filter struct {
	Group  string         `query:"group"`
	Kind   recording.Kind `query:"kind" enum:"printer,robot"`
	State  State          `query:"state" enum:"alarm,blind,learning,watching,idle"`
	Search string         `query:"search" maxLength:"200" doc:"Words in the machine's name, ID or group"`
	store.Page
}

// Overview is a page of machines, the worst first.
type Overview struct {
	store.List[Machine]
	Counts map[State]int `json:"counts" doc:"Machines in each state, by every filter but that of state"`
	Groups []string      `json:"groups" doc:"All groups"`
	// Lag and Lost cover all machines, whatever the filter.
	Lag  float64 `json:"lag" doc:"The greatest lag of any machine"`
	Lost int     `json:"lost" doc:"Batches that collectors have lost"`
}

// List returns the machines that match a filter.
func (s *Service) List(filter Filter) (Overview, error) {
	alarms, err := s.Store.Alarms()
	if err != nil {
		return Overview{}, err
	}
	overview, matches, now := Overview{Counts: map[State]int{}, Groups: []string{}}, []*Machine{}, time.Now()
	s.registry.forEach(func(e *entry) {
		overview.Lag, overview.Lost = max(overview.Lag, e.monitor.Lag), overview.Lost+e.health.Lost
		if e.Group != "" {
			overview.Groups = append(overview.Groups, e.Group)
		}
		if filter.matches(e.MachineSpec) {
			status := e.deriveStatus(alarms[e.ID], now)
			if overview.Counts[status.State]++; filter.State == "" || filter.State == status.State {
				matches = append(matches, &status)
			}
		}
	})
	slices.Sort(overview.Groups)
	slices.SortFunc(matches, func(a, b *Machine) int {
		return cmp.Or(slices.Index(States, a.State)-slices.Index(States, b.State), strings.Compare(a.Name, b.Name), strings.Compare(a.ID, b.ID))
	})
	overview.Groups, overview.Total, overview.Items = slices.Compact(overview.Groups), len(matches), []Machine{}
	matches = matches[min(max(filter.Offset, 0), len(matches)):]
	for _, status := range matches[:min(cmp.Or(max(filter.Limit, 0), len(matches)), len(matches))] {
		overview.Items = append(overview.Items, s.prepareForDisplay(*status))
	}
	return overview, nil
}

func (f Filter) matches(spec store.MachineSpec) bool {
	return (f.Group == "" || f.Group == spec.Group) && (f.Kind == "" || f.Kind == spec.Kind) &&
		domain.MatchesSearch(spec.Name+" "+spec.ID+" "+spec.Group, f.Search)
}

// Get returns one machine.
func (s *Service) Get(id string) (status Machine, err error) {
	alarms, err := s.Store.Alarms()
	if err == nil {
		err = s.registry.withEntry(id, func(e *entry) { status = e.deriveStatus(alarms[id], time.Now()) })
	}
	return s.prepareForDisplay(status), err
}

func (s *Service) prepareForDisplay(status Machine) Machine {
	status.Simulated, status.FromFile = s.isSimulated(status.ID), s.isLocked(status.Machine)
	return status
}
