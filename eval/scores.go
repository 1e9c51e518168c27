package eval

import (
	"crypto/sha256"
	"maps"
	"slices"

	"github.com/tellwatt/tellwatt/detect"
)

// Scores holds one method's results on a data set.
type Scores struct {
	// Method is for the caller to fill in.
	Method string `json:"method"`
	// Counts is per recording. An attack is a hit only with an alert at or after its onset, so an
	// inconclusive one is a miss; an inconclusive clean recording is no false alarm.
	Counts
	Inconclusive int `json:"inconclusive"`
	// FalseAlarms counts the alerts in clean recordings, and those before an attack's onset.
	FalseAlarms             int     `json:"false_alarms"`
	FalseAlarmsPerRecording float64 `json:"false_alarms_per_recording"`
	CleanHours              float64 `json:"clean_hours"`
	// FalseAlarmsPerHour is nil if there were false alarms in recordings without a clock.
	FalseAlarmsPerHour *float64 `json:"false_alarms_per_hour"`
	// MedianTTD is the median time to detection: nil if nothing was caught, and in rows if NoClock.
	MedianTTD *float64       `json:"median_ttd_s"`
	NoClock   bool           `json:"no_clock,omitempty"`
	Samples   Counts         `json:"per_sample"`
	Cycles    *Counts        `json:"per_cycle,omitempty"`
	Energy    *EnergyErrors  `json:"energy_per_command,omitempty"`
	Attacks   []AttackScores `json:"attacks"`
	Runs      []RunScore     `json:"runs"`
}

// EnergyErrors holds a printer method's errors on three groups of test prints.
type EnergyErrors struct {
	// TrainedJobs is the clean prints of a job that training also had.
	TrainedJobs EnergyError `json:"clean_trained_jobs"`
	Clean       EnergyError `json:"clean"`
	Tampered    EnergyError `json:"tampered"`
}

// AttackScores holds the results for one kind of attack.
type AttackScores struct {
	Attack    string   `json:"attack"`
	Total     int      `json:"total"`
	Caught    int      `json:"caught"`
	MedianTTD *float64 `json:"median_ttd_s"`
	// Causes counts the causes of the alerts that caught it.
	Causes map[detect.Cause]int `json:"causes"`

	delays []float64
}

// RunScore holds the results for one recording.
type RunScore struct {
	Recording string         `json:"recording"`
	Verdict   detect.Verdict `json:"verdict"`
	// FirstAlert and Cause are those of the first alert, true or false.
	FirstAlert *float64     `json:"first_alert"`
	Cause      detect.Cause `json:"cause"`
	// TTD is the time from the onset to the first alert after it, or nil if there was none.
	TTD         *float64 `json:"ttd_s"`
	FalseAlarms int      `json:"false_alarms"`

	// Truth and Result are for library callers, and are not encoded.
	Truth  Case          `json:"-"`
	Result detect.Result `json:"-"`
}

func summarize(set *DataSet, outcomes []*runOutcome) *Scores {
	s := &Scores{Attacks: []AttackScores{}}
	trainedJobs := set.trainedJobs()
	attacks := map[string]*AttackScores{}
	var recordings Counts
	var cycles Counts
	var energy EnergyErrors
	var delays []float64
	for _, o := range outcomes {
		run := o.score()
		s.Runs = append(s.Runs, run)
		s.addFalseAlarms(o, run)
		s.Samples.Add(&o.samples)
		cycles.Add(&o.cycles)
		energy.add(o, trainedJobs)
		recordings.count(o.truth.Tampered, run.TTD != nil || !o.truth.Tampered && run.FalseAlarms > 0, o.peak)
		if o.truth.Tampered {
			if attacks[o.truth.Attack] == nil {
				attacks[o.truth.Attack] = &AttackScores{Attack: o.truth.Attack, Causes: map[detect.Cause]int{}}
			}
			attacks[o.truth.Attack].add(run)
		}
	}
	s.Add(&recordings)
	for _, name := range slices.Sorted(maps.Keys(attacks)) {
		attack := attacks[name]
		attack.MedianTTD, delays = median(attack.delays), append(delays, attack.delays...)
		s.Attacks = append(s.Attacks, *attack)
	}
	s.MedianTTD = median(delays)
	s.FalseAlarmsPerRecording = ratio(s.FalseAlarms, len(outcomes))
	if s.FalseAlarms == 0 {
		s.FalseAlarmsPerHour = new(0.0)
	} else if s.CleanHours > 0 {
		s.FalseAlarmsPerHour = new(float64(s.FalseAlarms) / s.CleanHours)
	}
	if cycles.Confusion != (Confusion{}) {
		s.Cycles = &cycles
	}
	if energy.Clean.Commands+energy.Tampered.Commands > 0 {
		s.Energy = &energy
	}
	return s
}

func (o *runOutcome) score() RunScore {
	alerts := o.result.Alerts
	run := RunScore{Recording: o.truth.Name, Verdict: o.result.Verdict, FalseAlarms: len(alerts), Truth: o.truth, Result: o.result}
	if len(alerts) > 0 {
		run.FirstAlert, run.Cause = &alerts[0].Time, alerts[0].Cause
	}
	onset := max(o.truth.onset(), o.first)
	if hit := slices.IndexFunc(alerts, func(a detect.Alert) bool { return a.Time >= onset }); o.truth.Tampered && hit >= 0 {
		run.FalseAlarms, run.TTD = hit, new(alerts[hit].Time-onset)
	}
	return run
}

func (s *Scores) addFalseAlarms(o *runOutcome, run RunScore) {
	s.FalseAlarms += run.FalseAlarms
	if run.Verdict == detect.Inconclusive {
		s.Inconclusive++
	}
	cleanUntil := o.last
	if o.truth.Tampered {
		cleanUntil = min(o.last, o.truth.onset())
	}
	if o.header.Layout.NoClock {
		s.NoClock = true
	} else {
		s.CleanHours += max(cleanUntil-o.first, 0) / 3600
	}
}

func (a *AttackScores) add(run RunScore) {
	a.Total++
	if run.TTD != nil {
		a.Caught++
		a.Causes[run.Result.Alerts[run.FalseAlarms].Cause]++
		a.delays = append(a.delays, *run.TTD)
	}
}

func (e *EnergyErrors) add(o *runOutcome, trainedJobs map[[sha256.Size]byte]bool) {
	if o.truth.Tampered {
		e.Tampered.add(o.energy)
		return
	}
	e.Clean.add(o.energy)
	if job := o.header.Job; job != nil && trainedJobs[job.SHA256()] {
		e.TrainedJobs.add(o.energy)
	}
}

func (s *DataSet) trainedJobs() map[[sha256.Size]byte]bool {
	hashes := map[[sha256.Size]byte]bool{}
	for _, c := range s.Train {
		if c.Run != nil && c.Run.Job != nil {
			hashes[c.Run.Job.SHA256()] = true
		}
	}
	return hashes
}
