package recording

// The range of a printer's power in watts. An idle meter's offset can be slightly negative. The
// upper bound exceeds any printer's rating, and excludes error codes such as 32767 and 65535.
const (
	MinWatts = -10
	MaxWatts = 30_000
)

// IsPossiblePower reports whether watts is between MinWatts and MaxWatts. NaN is not.
func IsPossiblePower(watts float64) bool { return watts >= MinWatts && watts <= MaxWatts }
