package jobs

import (
	"bytes"
	"hash/maphash"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/printer"
)

// ignoredCommands holds the commands that hosts add or drop, and that change no work.
var ignoredCommands = map[string]bool{
	"M27": true, "M73": true, "M75": true, "M76": true, "M77": true, "M105": true, "M108": true, "M110": true, "M113": true, "M114": true,
	"M115": true, "M117": true, "M118": true, "M154": true, "M155": true, "M400": true, "M486": true,
	"EXCLUDE_OBJECT_DEFINE": true, "EXCLUDE_OBJECT_START": true, "EXCLUDE_OBJECT_END": true, "SET_PRINT_STATS_INFO": true,
}

// seed is secret, so that a host cannot make up a move with the hash of the one that is due.
var seed = maphash.MakeSeed()

// hashCommand hashes a line whatever its spacing, case, trailing zeros, number and checksum. It also
// reports whether the command counts as work.
func hashCommand(line []byte) (hash uint32, counts bool) {
	text := gcode.Strip(line)
	if name, _, _ := bytes.Cut(text, []byte(" ")); len(text) == 0 || name[0] != 'G' && ignoredCommands[string(bytes.ToUpper(name))] {
		return 0, false
	}
	var buffer [96]byte
	return uint32(maphash.Bytes(seed, printer.AppendPlainForm(buffer[:0], text))), true
}

// IsWork reports whether a command, as sent to a printer, is more than a host's polling.
func IsWork(command string) bool {
	_, counts := hashCommand([]byte(command))
	return counts
}

// Extrudes reports whether a command, as sent to a printer, moves in X or Y while it feeds filament.
func Extrudes(command string) bool {
	words := moveWords(command)
	return bytes.ContainsAny(words, "XY") && bytes.ContainsRune(words, 'E')
}

// moveWords returns what follows G0 to G3, in upper case, or nothing for any other command.
func moveWords(command string) []byte {
	text := bytes.ToUpper(gcode.Strip([]byte(command)))
	if len(text) > 2 && text[0] == 'G' && '0' <= text[1] && text[1] <= '3' && (text[2] < '0' || text[2] > '9') {
		return text[2:]
	}
	return nil
}

// steps are the commands of a job that count as work.
type steps struct {
	hashes []uint32
	lines  []int32
}

func readSteps(job *gcode.Job) (steps, error) {
	count := job.Info().Commands
	all := steps{make([]uint32, 0, count), make([]int32, 0, count)}
	for command, err := range job.Commands() {
		if err != nil {
			return steps{}, err
		}
		if hash, counts := hashCommand(command.Text); counts {
			all.hashes, all.lines = append(all.hashes, hash), append(all.lines, int32(command.Line))
		}
	}
	return all, nil
}
