package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// requireArgs wraps valid with an error that describes the expected arguments.
func requireArgs(description string, valid cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if valid(cmd, args) != nil {
			return fmt.Errorf("%s needs %s, and was given %d (usage: %s)", cmd.Name(), description, len(args), cmd.UseLine())
		}
		return nil
	}
}

var inputExtensions = []string{".csv", ".tsv", ".xlsx", ".gz", ".gcode", ".bgcode", ".3mf"}

// checkOutput rejects, before any long work, a path that cannot be written or that holds an input.
// "train -o *.csv" would otherwise destroy the first recording.
func checkOutput(path string, inputs ...string) error {
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	existing, _ := os.Stat(path)
	isInput := func(input string) bool {
		info, _ := os.Stat(input)
		return os.SameFile(existing, info)
	}
	switch {
	case existing == nil:
		return nil
	case !existing.Mode().IsRegular():
		return fmt.Errorf("cannot write %s: it is not a regular file", path)
	case slices.Contains(inputExtensions, strings.ToLower(filepath.Ext(path))) || slices.ContainsFunc(inputs, isInput):
		return fmt.Errorf("writing %s would destroy an input; choose another name", path)
	}
	return nil
}

// checkEmptyDirectory rejects a directory that is not empty.
func checkEmptyDirectory(path string) error {
	if entries, _ := os.ReadDir(path); len(entries) > 0 {
		return fmt.Errorf("%s is not empty; choose a new directory", path)
	}
	return nil
}
