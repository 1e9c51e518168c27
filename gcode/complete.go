package gcode

import (
	"bytes"
	"fmt"
	"math"
	"strings"
)

// footerMarkers start comments that slicers write only after the last layer.
var footerMarkers = [...]string{
	"filament used", "--- filament used", "filament_length", "End of Gcode", "EXECUTABLE_BLOCK_END", "Build Summary",
	"Print Time", "Total estimated",
}

// headerMarkers start comments that only a slicer writes, before the first command.
var headerMarkers = [...]string{"external perimeters extrusion width", "HEADER_BLOCK_START", "MINX:", "Settings Summary", "Dimension:"}

// sectionDelimiters are the comments that open and close a part of a file.
var sectionDelimiters = [...][2]string{
	{"prusaslicer_config = begin", "prusaslicer_config = end"}, {"SuperSlicer_config = begin", "SuperSlicer_config = end"},
	{"CONFIG_BLOCK_START", "CONFIG_BLOCK_END"}, {"EXECUTABLE_BLOCK_START", "EXECUTABLE_BLOCK_END"}, {"Data start:", "Data end"},
}

// fileStructure records the comments that indicate whether a job is complete.
type fileStructure struct {
	// sliced is set if a slicer's header was seen.
	sliced bool
	// endCode and footer are the line numbers of the last end-code marker and footer marker.
	endCode, footer int
	// unclosed is set between a pair of sectionDelimiters, or inside Cura's settings.
	unclosed bool
	// marksEndCode is set if the slicer writes a comment before its end code, even if that is empty.
	marksEndCode bool
}

func (f *fileStructure) read(comment []byte, line int) {
	for i, pair := range sectionDelimiters {
		if hasPrefixFold(comment, pair[0]) {
			f.unclosed = true
		} else if hasPrefixFold(comment, pair[1]) {
			f.unclosed, f.marksEndCode = false, i == 0
		}
	}
	switch {
	case startsWithAny(comment, footerMarkers[:]):
		f.footer = line
	case equalFold(comment, "TYPE:Custom") || equalFold(comment, "FEATURE: Custom") || hasPrefixFold(comment, "TIME_ELAPSED:"):
		f.endCode = line
	case hasPrefixFold(comment, "SETTING_3"):
		f.unclosed = !bytes.HasSuffix(comment, []byte("}"))
	case !f.sliced && startsWithAny(comment, headerMarkers[:]):
		// Cura states its filament in the header.
		f.sliced, f.footer = true, 0
	}
}

func startsWithAny(comment []byte, marks []string) bool {
	for _, mark := range marks {
		if hasPrefixFold(comment, mark) {
			return true
		}
	}
	return false
}

// isSlicerOutput distinguishes a slicer's job, which must have end code, from a hand-written one,
// which may end anywhere even if it names a slicer.
func (j *Job) isSlicerOutput(metadata *slicerMetadata) bool {
	const snippetBytes = 1024
	if metadata.sliced || metadata.slicer == "" {
		return metadata.sliced
	}
	knownSlicer := strings.Contains(strings.ToLower(metadata.slicer), "slic") || strings.HasPrefix(metadata.slicer, "Kiri")
	return j.info.Commands == 0 || j.info.Bytes > snippetBytes && (knownSlicer || metadata.layerLines() != nil)
}

// reachesEnd reports whether a slicer's job has its end code, or the comments that follow that.
func (j *Job) reachesEnd(metadata *slicerMetadata, shutDown bool, lastCommand int) bool {
	lastMove := j.info.LastLine
	switch {
	case shutDown && lastMove > 0:
		return true
	case metadata.marksEndCode && metadata.endCode > 0:
		// A .bgcode stores its closing comments first, so they do not indicate completeness.
		return metadata.endCode > lastMove
	}
	return lastCommand > 0 && metadata.footer > lastCommand || lastMove > 0 && metadata.footer > lastMove
}

func (j *Job) checkComplete(in *interpreter, metadata *slicerMetadata, shutDown bool) error {
	last := &in.command
	sliced := j.isSlicerOutput(metadata)
	switch {
	case in.err != nil:
		return in.err
	case sliced && !j.reachesEnd(metadata, shutDown, last.Line):
		return fmt.Errorf("%w: it stops at line %d, before the slicer's end code", ErrCutOff, j.info.Lines)
	case sliced && metadata.unclosed:
		return fmt.Errorf("%w: it stops at line %d, before the slicer's last comment", ErrCutOff, j.info.Lines)
	case in.knownLineCount == 0 || in.unknownLineCount > in.knownLineCount:
		return fmt.Errorf("%w: it has %d G-code commands and %d other lines", ErrNotGCode, in.knownLineCount, j.info.Commands-in.knownLineCount)
	case in.lines.unterminated && last.Line == j.info.Lines && isMoveName(last.Name()) && in.words.present != in.words.hasValue:
		return fmt.Errorf("%w: line %d stops in the middle of a move", ErrCutOff, last.Line)
	case !(j.info.Seconds+j.info.FeedSeconds < math.Inf(1)):
		return fmt.Errorf("%w: its duration is not finite", ErrTooLarge)
	}
	return nil
}

func isMoveName(name string) bool {
	return len(name) == 2 && name[0] == 'G' && strings.Contains("0123", name[1:])
}
