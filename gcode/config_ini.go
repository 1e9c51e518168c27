package gcode

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	autosaveHeader = "#*# <---------------------- SAVE_CONFIG ---------------------->"
	maxIncludes    = 200
)

var errIncludeLimit = fmt.Errorf("the configuration includes itself, or more than %d files", maxIncludes)

// iniParser collects the sections of a printer.cfg and the files that it includes.
type iniParser struct {
	sections     map[string]map[string]string
	includeCount int
}

// parseKlipperConfig follows configfile.py: an option outside the SAVE_CONFIG block overrides the
// same option inside it, and a block with other text after it is ignored.
func parseKlipperConfig(text, directory string) (*Config, error) {
	regular, autosave, _ := strings.Cut(text, autosaveHeader)
	lines := strings.Split(strings.TrimSpace(autosave), "\n")
	intact := !strings.Contains(regular, "\n#*# ")
	for i, line := range lines {
		intact = intact && (line == "#*#" || strings.HasPrefix(line, "#*# "))
		lines[i] = line[min(len(line), len("#*# ")):]
	}
	parser := iniParser{sections: map[string]map[string]string{}}
	if !intact {
		regular = text
	} else if err := parser.parse(lines[1:], ""); err != nil { // The first line is "DO NOT EDIT".
		return nil, fmt.Errorf("SAVE_CONFIG block: %w", err)
	}
	if err := parser.parse(strings.Split(regular, "\n"), directory); err != nil {
		return nil, err
	}
	return NewKlipperConfig(parser.sections), nil
}

// parse adds lines to the sections as Python's RawConfigParser(strict=False) does.
func (p *iniParser) parse(lines []string, directory string) error {
	var options map[string]string
	var option string
	var value strings.Builder
	optionIndent := 0
	for index, line := range lines {
		if strings.ContainsAny(line, "#;") {
			line = configComment.ReplaceAllString(line, "")
		}
		content := strings.TrimSpace(line)
		if content == "" {
			continue
		}
		indent := strings.Index(line, content)
		if option != "" && indent > optionIndent {
			value.WriteString("\n" + content)
			options[option] = value.String()
			continue
		}
		if header := sectionHeader.FindStringSubmatch(content); header != nil {
			options, option = nil, ""
			if pattern, ok := strings.CutPrefix(header[1], "include "); ok {
				if resolved, err := p.include(directory, strings.TrimSpace(pattern)); err != nil {
					return err
				} else if resolved {
					continue
				}
			}
			if p.sections[header[1]] == nil {
				p.sections[header[1]] = map[string]string{}
			}
			options = p.sections[header[1]]
			continue
		}
		delimiter := strings.IndexAny(content, ":=")
		if options == nil || delimiter <= 0 {
			return fmt.Errorf(`line %d: expected a [section] header, or "option: value" after one`, index+1)
		}
		option, optionIndent = strings.ToLower(strings.TrimSpace(content[:delimiter])), indent
		value.Reset()
		value.WriteString(strings.TrimSpace(content[delimiter+1:]))
		options[option] = value.String()
	}
	return nil
}

// include parses the files that match pattern, and reports whether it resolved the pattern.
func (p *iniParser) include(directory, pattern string) (resolved bool, err error) {
	if directory == "" {
		return false, nil
	}
	if !filepath.IsAbs(pattern) {
		pattern = filepath.Join(directory, pattern)
	}
	// A malformed pattern matches nothing, as in Python.
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		if p.includeCount++; p.includeCount > maxIncludes {
			return false, errIncludeLimit
		}
		file, err := os.Open(path)
		if err != nil {
			return false, err
		}
		text, err := readConfigText(file)
		file.Close()
		if err == nil {
			err = p.parse(strings.Split(text, "\n"), filepath.Dir(path))
		}
		if errors.Is(err, errIncludeLimit) {
			return false, err
		} else if err != nil {
			return false, fmt.Errorf("included file %q: %w", path, err)
		}
	}
	return len(paths) > 0, nil
}
