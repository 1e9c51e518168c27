package stats

// CUSUM is Page's one-sided cumulative sum test. The zero value is ready to use.
type CUSUM struct {
	// Sum is the evidence for a change, and Onset the time of the first increment that it includes.
	Sum, Onset float64
}

// Add accumulates a log-likelihood ratio, or a residual minus its allowance, and returns Sum.
func (c *CUSUM) Add(time, increment float64) float64 {
	if c.Sum == 0 {
		c.Onset = time
	}
	c.Sum = max(0, c.Sum+increment)
	return c.Sum
}

// Suppressor merges repeated detections of one change into one alert. The zero value is ready to use.
type Suppressor[Key comparable] struct {
	// LastDetection is the time of each key's latest detection.
	LastDetection map[Key]float64
}

// Allow records a detection and reports whether it is a new change: the first of its key, or one
// that follows the previous detection by more than quietPeriod.
func (s *Suppressor[Key]) Allow(key Key, time, quietPeriod float64) bool {
	last, detected := s.LastDetection[key]
	if s.LastDetection == nil {
		s.LastDetection = map[Key]float64{}
	}
	s.LastDetection[key] = time
	return !detected || time-last > quietPeriod
}
