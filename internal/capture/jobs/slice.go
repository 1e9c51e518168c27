package jobs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Slicer is the user's own slicer.
type Slicer struct {
	Program string
	// Profile is the file of print settings.
	Profile string
	// Args may hold {model}, {output} and {profile}. If it is empty, it suits PrusaSlicer and SuperSlicer.
	Args []string
}

// IsModel reports whether a file is a shape that has to be sliced.
func IsModel(path string) bool {
	return slices.Contains([]string{".stl", ".obj"}, strings.ToLower(filepath.Ext(path)))
}

// Slice turns a model into G-code, and adds that under the name. No shell is involved.
func (s *Store) Slice(ctx context.Context, slicer Slicer, model, name string) (Entry, error) {
	name, err := fileName(name)
	if err != nil {
		return Entry{}, err
	}
	folder, err := os.MkdirTemp("", "tellwatt-slice-")
	if err != nil {
		return Entry{}, err
	}
	defer os.RemoveAll(folder)
	output := filepath.Join(folder, name)
	args, err := slicer.fill(model, output)
	if err != nil {
		return Entry{}, err
	}
	said, runErr := exec.CommandContext(ctx, slicer.Program, args...).CombinedOutput()
	sliced, err := os.Open(output)
	if err == nil {
		defer sliced.Close()
	}
	if runErr != nil || err != nil {
		const shown = 600
		return Entry{}, fmt.Errorf("%s did not slice %s: %w\n%s", slicer.Program, model,
			cmp.Or(runErr, errors.New("it wrote no G-code")), bytes.TrimSpace(said[max(0, len(said)-shown):]))
	}
	return s.Add(name, sliced)
}

func (s Slicer) fill(model, output string) ([]string, error) {
	args := slices.Clone(s.Args)
	if len(args) == 0 {
		args = []string{"--export-gcode", "--load", "{profile}", "--output", "{output}", "{model}"}
	}
	switch all := strings.Join(args, " "); {
	case !strings.Contains(all, "{model}") || !strings.Contains(all, "{output}"):
		return nil, errors.New("the slicer's arguments must hold {model} and {output}")
	case strings.Contains(all, "{profile}") && s.Profile == "":
		return nil, errors.New("slicing needs your print settings: export them from the slicer (File > Export > Export Config) and give them with --profile")
	}
	// An absolute path cannot be parsed as an option.
	model, err := filepath.Abs(model)
	blanks := strings.NewReplacer("{model}", model, "{output}", output, "{profile}", s.Profile)
	for i, arg := range args {
		args[i] = blanks.Replace(arg)
	}
	return args, err
}
