package marlin

import (
	"math"
	"slices"
	"strings"
)

// queue holds the commands that the printer has yet to acknowledge. Most hosts send one at a time,
// but some send several ahead.
type queue struct {
	pending []command
	// acknowledgedNumber is the number of the last line acknowledged. A repeat up to there is never run again.
	acknowledgedNumber int
	// rejectedNumber is the first line that the printer has asked for again and the host has not yet resent.
	rejectedNumber int
}

// maxPending is far above any firmware's buffer, and is reached only if the printer does not respond.
const maxPending = 256

func newQueue() queue { return queue{acknowledgedNumber: math.MinInt, rejectedNumber: math.MaxInt} }

func (q *queue) send(c command) {
	switch {
	case c.isCorrupt:
		return
	case c.code() == "M110":
		q.dropRejected()
		q.renumber()
		c.numbered = false
	case !c.numbered:
		q.dropRejected()
	case c.number <= q.acknowledgedNumber || q.resend(c):
		return
	}
	if len(q.pending) == maxPending {
		q.pending = slices.Delete(q.pending, 0, 1)
	}
	q.pending = append(q.pending, c)
}

// resend reports whether a numbered line is waiting already, in which case it keeps its position.
func (q *queue) resend(c command) bool {
	if c.number == q.rejectedNumber && c.number < math.MaxInt {
		q.rejectedNumber++
	}
	at := q.indexFrom(c.number)
	if at == len(q.pending) || q.pending[at] != c {
		q.pending = q.pending[:at]
		return false
	}
	// A line without a number that followed it was lost with it, and is never sent again.
	q.pending = append(q.pending[:at], slices.DeleteFunc(q.pending[at:], func(c command) bool { return !c.numbered })...)
	return true
}

// indexFrom returns the index of the first line with at least this number, or the queue's length.
func (q *queue) indexFrom(number int) int {
	if at := slices.IndexFunc(q.pending, func(c command) bool { return c.numbered && c.number >= number }); at >= 0 {
		return at
	}
	return len(q.pending)
}

// dropRejected drops the refused lines, when the host turns to something else.
func (q *queue) dropRejected() {
	q.pending, q.rejectedNumber = q.pending[:q.indexFrom(q.rejectedNumber)], math.MaxInt
}

// renumber discards the line numbers, since the host resets its counter.
func (q *queue) renumber() {
	for i := range q.pending {
		q.pending[i].numbered = false
	}
	q.acknowledgedNumber = math.MinInt
}

// reject drops nothing yet: each line in flight after a corrupted one brings another request for the
// same line, and such a request may arrive when the host has already sent that line again.
func (q *queue) reject(number int) {
	q.rejectedNumber, q.acknowledgedNumber = number, min(q.acknowledgedNumber, number-1)
}

// acknowledge takes an ok with the text after it, and delivers the commands that it stands for.
// One that names its line, or responds to M105, also makes up for any ok that was lost before it.
func (q *queue) acknowledge(detail string, handle func(command)) {
	at := 0
	if number, _, named := cutNumber(detail, "N"); named {
		at = slices.IndexFunc(q.pending, func(c command) bool { return c.numbered && c.number == number })
	} else if strings.HasPrefix(detail, "T") {
		at = slices.IndexFunc(q.pending, func(c command) bool { return c.code() == "M105" })
	}
	count := min(max(at, 0)+1, len(q.pending))
	for _, c := range q.pending[:count] {
		if c.numbered {
			q.acknowledgedNumber = c.number
		}
		if c.numbered && c.number >= q.rejectedNumber {
			q.rejectedNumber = math.MaxInt
		}
		handle(c)
	}
	q.pending = slices.Delete(q.pending, 0, count)
}
