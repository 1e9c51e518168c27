package fake

import (
	"bytes"
	"strings"
)

// Job is the file that a fake printer prints. Its methods take a line number from 1.
type Job struct {
	Name string
	Text []byte
	// ends holds the offset just past each line, after a leading 0.
	ends []int
}

// NewJob indexes plain G-code.
func NewJob(name string, text []byte) *Job {
	job := &Job{Name: name, Text: text, ends: []int{0}}
	for line := range bytes.Lines(text) {
		job.ends = append(job.ends, job.ends[len(job.ends)-1]+len(line))
	}
	return job
}

// Lines returns the number of lines.
func (j *Job) Lines() int { return len(j.ends) - 1 }

// Offset returns the number of bytes up to the end of a line.
func (j *Job) Offset(line int) int { return j.ends[min(max(line, 0), j.Lines())] }

// Percent returns the fraction of the bytes up to the end of a line, from 0 to 100.
func (j *Job) Percent(line int) float64 {
	return 100 * float64(j.Offset(line)) / float64(max(len(j.Text), 1))
}

// Command returns a line as a host sends it: without its comment, and empty if it is only that.
func (j *Job) Command(line int) string {
	command, _, _ := strings.Cut(string(j.Text[j.Offset(line-1):j.Offset(line)]), ";")
	return strings.TrimSpace(command)
}

// Layer returns the number of layers begun up to a line, by the slicer's comments.
func (j *Job) Layer(line int) int {
	done := j.Text[:j.Offset(line)]
	return bytes.Count(done, []byte(";LAYER_CHANGE")) + bytes.Count(done, []byte(";LAYER:")) + bytes.Count(done, []byte("; CHANGE_LAYER"))
}
