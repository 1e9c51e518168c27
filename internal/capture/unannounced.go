package capture

import "github.com/tellwatt/tellwatt/recording"

// recordUnannounced gives work that no announced print accounts for a run of its own. That run has
// no job and none of the host's reports, so it can only be inconclusive.
func (p *printSplitter) recordUnannounced(next *item) {
	sample := &next.sample
	switch {
	case p.out.run == nil:
		if explanation := p.idle.work.explainUnannounced(p.idle.currentClaim(sample.Time)); explanation != "" {
			p.beginUnannounced(sample.Time, explanation)
		}
	case p.idle.work.since == 0:
		p.out.end(p.out.last, Idle)
	case sample.Source != recording.Host:
		p.out.sample(sample)
	}
}

func (p *printSplitter) beginUnannounced(now float64, explanation string) {
	for i := range p.buffered {
		sample := &p.buffered[i].sample
		if sample.Source != recording.Meter {
			continue
		}
		if p.out.run == nil {
			p.out.begin(Run{Header: p.machine.header, Start: sample.Time, Unannounced: true})
		}
		p.out.sample(sample)
	}
	if p.out.run != nil {
		p.out.notice(now, "unannounced", "The meter shows the printer at work, but "+explanation+". If this is a print, it is not being checked.")
	}
}
