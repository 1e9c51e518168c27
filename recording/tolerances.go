package recording

// Tolerances says how far an operator may move a printer's settings from the job's. An announced
// change within them is a notice. The zero value allows only baby-stepping in the first layers.
type Tolerances struct {
	// Bed and Nozzle are in °C.
	Bed    float64 `json:"bed,omitzero" yaml:"bed"`
	Nozzle float64 `json:"nozzle,omitzero" yaml:"nozzle"`
	// Fan, Speed and Flow are in percentage points.
	Fan   float64 `json:"fan,omitzero" yaml:"fan"`
	Speed float64 `json:"speed,omitzero" yaml:"speed"`
	Flow  float64 `json:"flow,omitzero" yaml:"flow"`
	// ZOffset is in mm.
	ZOffset float64 `json:"z_offset,omitzero" yaml:"z_offset"`
}
