package jobs

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
)

var jobEnding = regexp.MustCompile(`(?i)(\.gcode\.3mf|\.3mf|\.b?gcode|\.bgc|\.gco|\.g)(\.gz)?$`)

func hasJobEnding(name string) bool { return jobEnding.MatchString(name) }

// baseName drops the directories, as any system writes them.
func baseName(name string) string { return name[strings.LastIndexAny(name, `/\`)+1:] }

// Stem returns a job's name without directories and ending, with each run of characters other than
// letters and digits as one hyphen. Hosts rewrite those, so names match by their stems.
func Stem(name string) string {
	words := strings.FieldsFunc(jobEnding.ReplaceAllString(baseName(name), ""), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	return strings.ToLower(strings.Join(words, "-"))
}

// fileName returns the name under which Add stores a job.
func fileName(name string) (string, error) {
	const maxBytes = 240
	base := strings.TrimLeft(baseName(name), ".")
	if Stem(base) == "" || len(base) > maxBytes || !filepath.IsLocal(base) || strings.ContainsFunc(base, unicode.IsControl) {
		return "", fmt.Errorf("%.60q cannot be a job's name", name)
	}
	if !hasJobEnding(base) {
		base += ".gcode"
	}
	return base, nil
}
