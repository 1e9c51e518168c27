package printer

import (
	"bytes"
	"fmt"
	"iter"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/gcode"
)

// Difference is the first place where a host's copy of a job would do other work than the trusted one.
type Difference struct {
	// Line and Layer are the trusted job's, and HostLine is the copy's.
	Line, Layer, HostLine int
	// Trusted and Host are the two commands. One is empty if its job has ended.
	Trusted, Host string
}

// FirstDifference compares two jobs, and returns nil if they do the same work. It ignores comments,
// blank lines, line ends, spacing, letter case, line numbers, trailing zeros, and the progress
// messages and object labels that hosts add.
func FirstDifference(trusted, host *gcode.Job) (*Difference, error) {
	if trusted.SHA256() == host.SHA256() {
		return nil, nil
	}
	nextHost, stop := iter.Pull2(work(host))
	defer stop()
	var ours, theirs []byte
	for c, err := range work(trusted) {
		if err != nil {
			return nil, fmt.Errorf("trusted job: %w", err)
		}
		h, err, ok := nextHost()
		if err != nil {
			return nil, fmt.Errorf("host's job: %w", err)
		}
		if !ok {
			return &Difference{Line: c.Line, Layer: c.Layer, HostLine: host.Info().Lines, Trusted: string(c.Text)}, nil
		}
		if bytes.Equal(c.Text, h.Text) {
			continue
		}
		if ours, theirs = AppendPlainForm(ours[:0], c.Text), AppendPlainForm(theirs[:0], h.Text); !bytes.Equal(ours, theirs) {
			return &Difference{c.Line, c.Layer, h.Line, string(c.Text), string(h.Text)}, nil
		}
	}
	h, err, ok := nextHost()
	if err != nil {
		return nil, fmt.Errorf("host's job: %w", err)
	}
	if !ok {
		return nil, nil
	}
	info := trusted.Info()
	return &Difference{Line: info.Lines, Layer: info.Layers, HostLine: h.Line, Host: string(h.Text)}, nil
}

// Alert tells a person of the difference.
func (d *Difference) Alert() detect.Alert {
	const shown = 80
	message := fmt.Sprintf("at line %d the trusted job has %.*q, but the host's has %.*q", d.Line, shown, d.Trusted, shown, d.Host)
	switch {
	case d.Host == "":
		message = fmt.Sprintf("it ends where line %d of the trusted job has %.*q", d.Line, shown, d.Trusted)
	case d.Trusted == "":
		message = fmt.Sprintf("after the trusted job's end it goes on with %.*q", shown, d.Host)
	}
	if d.Host != "" && d.HostLine != d.Line {
		message += fmt.Sprintf(" (its line %d)", d.HostLine)
	}
	return detect.Alert{
		Cause: detect.Job, Line: d.Line, Layer: d.Layer, Claimed: true,
		Message: "The host's copy of the job differs: " + message + ".",
	}
}

// work yields the commands that affect the part.
func work(job *gcode.Job) iter.Seq2[*gcode.Command, error] {
	return func(yield func(*gcode.Command, error) bool) {
		for c, err := range job.Commands() {
			if (err != nil || !onlyInforms(c)) && !yield(c, err) {
				return
			}
		}
	}
}

func onlyInforms(c *gcode.Command) bool {
	if c.Kind == gcode.Move {
		return false
	}
	switch c.Name() {
	case "M73", "M105", "M117", "SET_PRINT_STATS_INFO", "EXCLUDE_OBJECT_DEFINE", "EXCLUDE_OBJECT_START", "EXCLUDE_OBJECT_END":
		return true
	case "M486":
		// C, P and U cancel or restore an object. What follows A is its name.
		parameters, _, _ := bytes.Cut(bytes.ToUpper(c.Text), []byte("A"))
		return !bytes.ContainsAny(parameters, "CPU")
	}
	return false
}

// AppendPlainForm appends a command in upper case, with each number in its shortest form and a mark after
// it, so that "X1 0" stays apart from "X10".
func AppendPlainForm(form, text []byte) []byte {
	isNumeric := func(b byte) bool { return b == '.' || '0' <= b && b <= '9' }
	for len(text) > 0 {
		size := 0
		for size < len(text) && isNumeric(text[size]) {
			size++
		}
		if size > 0 {
			whole, fraction, _ := bytes.Cut(text[:size], []byte("."))
			form = append(append(form, bytes.TrimLeft(whole, "0")...), '.')
			form = append(append(form, bytes.TrimRight(fraction, "0")...), ' ')
		} else if size = 1; 'a' <= text[0] && text[0] <= 'z' {
			form = append(form, text[0]-'a'+'A')
		} else if text[0] > ' ' {
			form = append(form, text[0])
		}
		text = text[size:]
	}
	return form
}
