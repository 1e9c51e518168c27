package cycle

import (
	"math"
	"slices"
)

const (
	// maxRuleDepth is how many moves back a rule can count.
	maxRuleDepth = 400
	// inputLagCount is over how many moves an input is remembered.
	inputLagCount = 4
)

// An input is recorded three times for each move: at its start, when the tracker resolves the move,
// and at its peak during the previous move, which catches a pulse.
const (
	atEntry = iota
	atResolution
	atPeak
	inputViewCount
)

// history is what a choice of move may depend on.
type history struct {
	// Moves ends with the latest move.
	Moves []int
	// Inputs holds each view of each input, for the present move and then for earlier ones.
	Inputs []float64
	Peaks  []float64
	// ResetPending says that the present move was wrong, so that counting starts afresh after it.
	ResetPending bool
}

func (h *history) reset() {
	h.Moves = h.Moves[:0]
	for i := len(h.Peaks) * inputViewCount; i < len(h.Inputs); i++ {
		h.Inputs[i] = math.NaN()
	}
}

func (h *history) observe(inputs []float64) {
	if len(h.Peaks) < len(inputs) {
		h.Peaks, h.Inputs = slices.Clone(inputs), slices.Repeat([]float64{math.NaN()}, len(inputs)*inputViewCount*inputLagCount)
	}
	for i, value := range inputs {
		if value > h.Peaks[i] || math.IsNaN(h.Peaks[i]) {
			h.Peaks[i] = value
		}
	}
}

func (h *history) enter(inputs []float64) {
	h.observe(inputs)
	count := len(inputs)
	copy(h.Inputs[count*inputViewCount:], h.Inputs)
	copy(h.Inputs[count*atEntry:], inputs)
	copy(h.Inputs[count*atPeak:], h.Peaks)
	copy(h.Peaks, inputs)
}

func (h *history) resolve(inputs []float64) { copy(h.Inputs[len(inputs)*atResolution:], inputs) }

func (h *history) push(move int) {
	if h.ResetPending {
		h.Moves, h.ResetPending = h.Moves[:0], false
		return
	}
	if len(h.Moves) == 2*maxRuleDepth {
		h.Moves = append(h.Moves[:0], h.Moves[maxRuleDepth:]...)
	}
	h.Moves = append(h.Moves, move)
}

// rule is a decision tree on the history. Its leaves name the moves that must not come next.
type rule struct {
	// Unexplained, at the root, says that nothing explained some of the choices.
	Unexplained bool  `json:"free,omitzero"`
	Forbidden   []int `json:"forbidden,omitempty"`
	// Splits all divide training alike. If they now differ, as when an input changes at the last
	// moment, both sides are allowed.
	Splits []split `json:"probes,omitempty"`
	Yes    *rule   `json:"yes,omitempty"`
	No     *rule   `json:"no,omitempty"`
}

// split asks whether the move Depth back was Move or, if Depth is 0, whether an input was high.
type split struct {
	Depth int `json:"depth,omitzero"`
	Move  int `json:"move,omitzero"`
	// Input is an index of a history's Inputs. Training had no value between Low and High.
	Input int     `json:"input,omitzero"`
	Low   float64 `json:"low,omitzero"`
	High  float64 `json:"high,omitzero"`
}

// evaluate returns which outcomes are possible. With no inputs, both are for any split of one.
func (p *split) evaluate(moves []int, inputs []float64) (yes, no bool) {
	if p.Depth > len(moves) || p.Depth == 0 && p.Input >= len(inputs) {
		return true, true
	}
	if p.Depth > 0 {
		same := moves[len(moves)-p.Depth] == p.Move
		return same, !same
	}
	value, margin := inputs[p.Input], (p.High-p.Low)/10
	return !(value <= p.Low+margin), !(value >= p.High-margin)
}

func (r *rule) forbids(move int, moves []int, inputs []float64) bool {
	if r == nil {
		return false
	}
	if len(r.Splits) == 0 {
		return slices.Contains(r.Forbidden, move)
	}
	var yes, no bool
	for i := range r.Splits {
		y, n := r.Splits[i].evaluate(moves, inputs)
		if y != n || len(inputs) == 0 || r.Splits[i].Depth > 0 || !math.IsNaN(inputs[r.Splits[i].Input]) {
			yes, no = yes || y, no || n
		}
	}
	return (!yes && no || r.Yes.forbids(move, moves, inputs)) && (!no && yes || r.No.forbids(move, moves, inputs))
}

// readsInputs reports whether any split is of an input.
func (r *rule) readsInputs() bool {
	return r != nil && len(r.Splits) > 0 && (r.Splits[0].Depth == 0 || r.Yes.readsInputs() || r.No.readsInputs())
}

func (r *rule) isValid(inputs int) bool {
	return r == nil || r.Yes.isValid(inputs) && r.No.isValid(inputs) && !slices.ContainsFunc(r.Splits, func(p split) bool {
		return p.Depth < 0 || p.Input < 0 || p.Depth == 0 && p.Input >= inputs*inputViewCount*inputLagCount
	})
}
