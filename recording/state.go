package recording

import (
	"fmt"
	"slices"
	"strings"
)

// State is the operating state that a machine announces. It is a claim, and holds until the next one.
type State uint8

// The states that a machine can announce.
const (
	// Unannounced keeps the previous state.
	Unannounced State = iota
	Running
	Paused
	// Stopped is a cancelled print, or a robot's program stop or protective stop.
	Stopped
	Finished
	// Manual is a robot being jogged or taught.
	Manual
	// Altered also keeps the previous state. A serial pass-through detected that
	// the command acknowledged at this Line is not the trusted job's.
	Altered
)

var stateNames = [...]string{"", "running", "paused", "stopped", "finished", "manual", "altered"}

// stateSynonyms maps the names that hosts use to states.
var stateSynonyms = map[string]State{
	"printing": Running, "playing": Running, "auto": Running, "automatic": Running, "resumed": Running,
	"pause": Paused, "pausing": Paused,
	"cancelled": Stopped, "canceled": Stopped, "cancelling": Stopped, "error": Stopped, "failed": Stopped,
	"complete": Finished, "completed": Finished, "done": Finished,
	"teach": Manual, "jog": Manual,
	"idle": Unannounced, "standby": Unannounced, "ready": Unannounced, "operational": Unannounced,
}

// String returns the name that recordings use for the state.
func (s State) String() string {
	if int(s) >= len(stateNames) {
		return ""
	}
	return stateNames[s]
}

// ParseState parses a state's name, or a common synonym, in any letter case.
func ParseState(name string) (State, error) {
	name = strings.ToLower(name)
	if index := slices.Index(stateNames[:], name); index >= 0 {
		return State(index), nil
	}
	if state, ok := stateSynonyms[name]; ok {
		return state, nil
	}
	return Unannounced, fmt.Errorf("%.40q is not a state (use %s)", name, strings.Join(stateNames[1:], ", "))
}
