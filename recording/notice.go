package recording

// Notice is an event that is not tampering, and sends no notification.
type Notice struct {
	Time float64 `json:"time"`
	// Kind is one lower-case word, such as "pause", "cancel", "gap" or "program".
	Kind    string `json:"kind"`
	Message string `json:"message"`
}
