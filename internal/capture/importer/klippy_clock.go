package importer

import (
	"fmt"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/stat"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/internal/capture"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

// klippySession holds the readings of one run of Klipper, timed by the computer's uptime.
type klippySession struct {
	readings []capture.Logged
	// bootTime converts uptime to Unix seconds, and is NaN if the log does not state it.
	bootTime float64
	dating   dating
}

// dating is the source of a session's bootTime. A wrong bootTime is always too early.
type dating int

const (
	datedExactly dating = iota
	// datedAtBoot uses a clock that may not have been synchronised yet.
	datedAtBoot
	// datedByEarlierRollover uses a rollover that another message caused, possibly hours before the first reading.
	datedByEarlierRollover
)

// dateSessions returns the readings of all sessions in Unix time.
func (m *importer) dateSessions(path string, sessions []*klippySession) (log []capture.Logged, err error) {
	sessions = slices.DeleteFunc(sessions, func(s *klippySession) bool { return len(s.readings) == 0 })
	if len(sessions) == 0 {
		return nil, nil
	}
	switch first := sessions[0]; {
	case !m.Start.IsZero() && (math.IsNaN(first.bootTime) || first.dating != datedExactly):
		first.bootTime, first.dating = toUnixSeconds(m.Start)-first.readings[0].Time, datedExactly
	case !math.IsNaN(first.bootTime):
	case len(sessions) > 1:
		m.addNote("%s: the first %d readings were left out, since the log does not date them. --start gives the time of the first.", path, len(first.readings))
		sessions = sessions[1:]
	case m.meter != nil:
		return nil, fmt.Errorf("%s: the log has no \"Start printer at\" line to date it by: give the time of its first Stats line with --start, "+
			"or the printer's --timezone if the log starts with a rollover", path)
	default:
		m.addNote("%s has no \"Start printer at\" line, so times count from its computer's start. --start gives the time of the first Stats line.", path)
		first.bootTime = 0
	}
	nextStart := math.Inf(1)
	for _, session := range slices.Backward(sessions) {
		if offset := m.findZoneError(session); offset != 0 && session.dating != datedByEarlierRollover {
			return nil, fmt.Errorf("%s: its heater duty matches the meter's power %+g h away, which looks like a time zone; check --timezone", path, offset/3600)
		}
		if delay, found := m.findDelay(session, nextStart); found && delay > 0 {
			session.bootTime += delay
			m.addNote("%s: the log's clock was moved %.0f s later, where its heater duty matches the meter.", path, delay)
		} else if !found && session.dating == datedByEarlierRollover {
			m.addNote("%s: the first Stats line is assumed to follow the rollover at once; if it came later, give its time with --start.", path)
		}
		for i := range session.readings {
			session.readings[i].Time += session.bootTime
		}
		nextStart = session.readings[0].Time
	}
	for _, session := range sessions {
		log = append(log, session.readings...)
	}
	return log, nil
}

// The stated time is trusted above minKeptCorrelation, and another time matches above minMatchCorrelation.
const minKeptCorrelation, minMatchCorrelation = 0.5, 0.9

// findZoneError returns the time zone offset in seconds at which the meter matches the session, if
// it does not match at the stated time. Otherwise it returns 0.
func (m *importer) findZoneError(session *klippySession) float64 {
	const maxOffsetSeconds, stepSeconds = 14 * 3600, 1800
	c := newDutyCorrelator(session, m.meter)
	if stated, _ := c.correlate(0); stated > minKeptCorrelation {
		return 0
	}
	for offset := float64(-maxOffsetSeconds); offset <= maxOffsetSeconds; offset += stepSeconds {
		if correlation, _ := c.correlate(offset); correlation > minMatchCorrelation {
			return offset
		}
	}
	return 0
}

// findDelay returns the seconds by which a session's clock is behind the meter's, from the
// correlation of heater duty and power. The session must end before nextStart.
func (m *importer) findDelay(session *klippySession, nextStart float64) (delay float64, found bool) {
	const (
		maxDelaySeconds = 2 * 86400
		// A meter reports late by up to maxMeterLagSeconds, which is not a clock error.
		maxMeterLagSeconds = 10
	)
	if session.dating == datedExactly || m.meter == nil {
		return 0, false
	}
	c := newDutyCorrelator(session, m.meter)
	stated, isCovered := c.correlate(0)
	// A start line is only doubted if the meter contradicts it.
	if session.dating == datedAtBoot && (stated > minKeptCorrelation || !isCovered) || len(c.times) == 0 {
		return 0, false
	}
	best, end := minMatchCorrelation, session.bootTime+session.readings[len(session.readings)-1].Time
	for candidate := 0.0; candidate <= min(maxDelaySeconds, nextStart-end) && m.ctx.Err() == nil; candidate++ {
		if correlation, _ := c.correlate(candidate); correlation > best {
			best, delay, found = correlation, candidate, true
		}
	}
	if delay <= maxMeterLagSeconds {
		delay = 0
	}
	return delay, found
}

// dutyCorrelator compares a subsample of a session's heater duty with the meter's power.
type dutyCorrelator struct {
	meter         []fileio.Reading
	times, duties []float64
	// The buffers hold the pairs that the meter covers.
	dutyBuffer, wattsBuffer []float64
}

func newDutyCorrelator(session *klippySession, meter []fileio.Reading) *dutyCorrelator {
	// A nozzle's heater typically has a fifth of the bed's rating.
	const maxPointCount, nozzleWeight = 200, 0.2
	c := &dutyCorrelator{meter: meter}
	for i := 0; i < len(session.readings); i += len(session.readings)/maxPointCount + 1 {
		if claims := session.readings[i].Reading.(device.Printer).Claims; claims != nil && !math.IsNaN(claims.BedDuty+claims.NozzleDuty) {
			c.times, c.duties = append(c.times, session.bootTime+session.readings[i].Time), append(c.duties, claims.BedDuty+nozzleWeight*claims.NozzleDuty)
		}
	}
	return c
}

// correlate returns the correlation with the session delayed by delay seconds. It is NaN if a
// signal is constant, or the meter does not cover most of the session.
func (c *dutyCorrelator) correlate(delay float64) (correlation float64, isCovered bool) {
	const minPointCount, maxMissingFraction, maxGapSeconds = 30, 0.2, 30
	c.dutyBuffer, c.wattsBuffer = c.dutyBuffer[:0], c.wattsBuffer[:0]
	for i, at := range c.times {
		index := sort.Search(len(c.meter), func(j int) bool { return c.meter[j].Time > at+delay }) - 1
		if index >= 0 && at+delay-c.meter[index].Time < maxGapSeconds {
			c.dutyBuffer, c.wattsBuffer = append(c.dutyBuffer, c.duties[i]), append(c.wattsBuffer, c.meter[index].Value)
		} else if float64(i+1-len(c.dutyBuffer)) > maxMissingFraction*float64(len(c.times)) {
			return math.NaN(), false
		}
	}
	if len(c.dutyBuffer) < minPointCount {
		return math.NaN(), false
	}
	return stat.Correlation(c.dutyBuffer, c.wattsBuffer, nil), true
}
