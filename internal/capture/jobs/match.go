package jobs

import (
	"cmp"
	"path"
	"slices"

	"github.com/tellwatt/tellwatt/gcode"
)

// Claim is what a host says that it is printing.
type Claim struct {
	File string
	// Bytes is the size of the host's file, or 0.
	Bytes int64
	// Copy is the host's copy, or nil.
	Copy *gcode.Job
}

// Match returns the trusted job that a print should be held to, or nil if there is none.
//
// The name decides before the content does: a host that prints one trusted job under the name of
// another is not printing what it was given. Among versions of one name it takes the one that the
// host has, else the newest.
func (s *Store) Match(claim Claim) (*Trusted, error) {
	entries, err := s.list()
	if err != nil {
		return nil, err
	}
	var versions []Entry
	stem := Stem(claim.File)
	for _, entry := range entries {
		if stem != "" && entry.stem == stem || entry.isPlateNamed(stem) {
			versions = append(versions, entry)
		}
	}
	if len(versions) == 0 {
		return s.findByContent(entries, claim), nil
	}
	if found := cmp.Or(s.findByContent(versions, claim), s.findByCommands(versions, claim.Copy)); found != nil {
		return found, nil
	}
	for _, entry := range versions {
		if claim.Copy == nil && entry.Bytes == claim.Bytes {
			return s.read(entry)
		}
	}
	return s.read(versions[0])
}

// findByContent reads only those entries that may equal the host's copy.
func (s *Store) findByContent(entries []Entry, claim Claim) *Trusted {
	if claim.Copy == nil {
		return nil
	}
	for _, entry := range entries {
		if entry.Bytes != claim.Bytes && entry.Bytes != claim.Copy.Info().Bytes && path.Dir(entry.ID) != shortHash(claim.Copy) {
			continue
		}
		if trusted, err := s.read(entry); err == nil && trusted.Job.SHA256() == claim.Copy.SHA256() {
			return trusted
		}
	}
	return nil
}

// findByCommands finds the version that a host has rewritten only in ways that change no work.
func (s *Store) findByCommands(versions []Entry, hostCopy *gcode.Job) *Trusted {
	if hostCopy == nil || len(versions) < 2 {
		return nil
	}
	expected, err := readSteps(hostCopy)
	if err != nil {
		return nil
	}
	for _, entry := range versions {
		if trusted, err := s.read(entry); err == nil {
			if got, _ := readSteps(trusted.Job); slices.Equal(got.hashes, expected.hashes) {
				return trusted
			}
		}
	}
	return nil
}

// Identify returns the trusted job whose start has the most of these acknowledged commands, for a
// printer that names no file. It returns nil if none has half of them, or if jobs of different
// names fit equally well.
func (s *Store) Identify(commands []string) (*Trusted, error) {
	const newest = 200
	entries, err := s.list()
	if err != nil {
		return nil, err
	}
	sent := map[uint32]bool{}
	for _, command := range commands {
		if hash, counts := hashCommand([]byte(command)); counts {
			sent[hash] = true
		}
	}
	var best *Trusted
	bestScore, tied := len(sent)/2, false
	for _, entry := range entries[:min(len(entries), newest)] {
		trusted, err := s.read(entry)
		if err != nil {
			continue
		}
		switch score := countOverlap(trusted.Job, sent, 2*len(commands)); {
		case score > bestScore:
			best, bestScore, tied = trusted, score, false
		case score == bestScore && best != nil && entry.stem != best.stem && trusted.Job.SHA256() != best.Job.SHA256():
			tied = true
		}
	}
	if tied {
		return nil, nil
	}
	return best, nil
}

// countOverlap counts how many of the sent commands are among a job's first ones.
func countOverlap(job *gcode.Job, sent map[uint32]bool, first int) int {
	found := map[uint32]bool{}
	for command, err := range job.Commands() {
		if first--; err != nil || first < 0 {
			break
		}
		if hash, _ := hashCommand(command.Text); sent[hash] {
			found[hash] = true
		}
	}
	return len(found)
}
