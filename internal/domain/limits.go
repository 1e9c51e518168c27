package domain

// Limits on user input.
const (
	MaxNameBytes = 100
	// MaxTextBytes applies to notes, reasons and URLs.
	MaxTextBytes = 2000
	MaxJobBytes  = 512 << 20
)
