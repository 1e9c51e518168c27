// Package demo shows tellwatt's main job on a simulated printer and robot, and needs nothing else.
package demo

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/tellwatt/tellwatt/internal/report"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
	"github.com/tellwatt/tellwatt/robot/kinematics"
)

// Run simulates, trains and checks, tells what it finds, and leaves the recordings, models and reports in dir.
func Run(ctx context.Context, dir string, out io.Writer) error {
	folder, err := openFolder(dir)
	if err != nil {
		return err
	}
	// Nothing is put in the user's folder until all is made, and known to replace none of theirs.
	draft, err := os.MkdirTemp("", "tellwatt-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	stories := []story{printerStory(), robotStory()}
	for _, story := range stories {
		if err := story.tell(ctx, draft, out); err != nil {
			return fmt.Errorf("the demo's %s: %w", story.kind, err)
		}
	}
	if err := folder.install(os.DirFS(draft)); err != nil {
		return err
	}
	fmt.Fprintln(out, "Open the reports in a browser:")
	for _, story := range stories {
		for _, take := range story.checked {
			fmt.Fprintln(out, " ", filepath.Join(dir, story.reportName(take)))
		}
	}
	fmt.Fprintf(out, "\nThe recordings are in the same directory. To repeat each step by hand:\n  cd %s\n", shellescape.Quote(dir))
	for _, story := range stories {
		story.printCommands(out)
	}
	return nil
}

func (s story) tell(ctx context.Context, dir string, out io.Writer) error {
	fmt.Fprintln(out, s.introduction)
	trained, err := s.train(ctx, dir)
	if err != nil {
		return err
	}
	for _, take := range s.checked {
		source, err := s.record(dir, take)
		if err != nil {
			return err
		}
		checked, err := report.Check(ctx, trained, filepath.Base(s.path(take)), source)
		if err != nil {
			return err
		}
		if err := checked.Save(filepath.Join(dir, s.reportName(take))); err != nil {
			return err
		}
		fmt.Fprintf(out, "\n  %s\n    %s\n", take.description, strings.ReplaceAll(strings.TrimSpace(checked.Text()), "\n", "\n    "))
	}
	fmt.Fprintln(out)
	return nil
}

// record simulates a take and opens what was written, so that the demo sees just what the commands will.
func (s story) record(dir string, take take) (*fileio.Recording, error) {
	run, err := take.simulate()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, s.path(take))
	if err := fileio.Write(path, run); err != nil {
		return nil, err
	}
	return fileio.Open(path, fileio.Options{})
}

func (s story) train(ctx context.Context, dir string) (_ *model.File, err error) {
	var settings model.Settings
	if s.arm != "" {
		if settings.Arm, err = kinematics.Load(s.arm); err != nil {
			return nil, err
		}
	}
	runs := make([]recording.Run, len(s.training))
	for i, take := range s.training {
		source, err := s.record(dir, take)
		if err != nil {
			return nil, err
		}
		if runs[i], err = source.Load(); err != nil {
			return nil, err
		}
	}
	trained, err := model.Train(ctx, runs, settings)
	if err != nil {
		return nil, err
	}
	return trained, trained.Save(filepath.Join(dir, string(s.kind)+".model"))
}

// printCommands names outputs of the user's own, so that following them leaves the demo's files as they are.
func (s story) printCommands(out io.Writer) {
	own := "my-" + string(s.kind)
	fmt.Fprintf(out, "  tellwatt train -o %s.model", own)
	if s.arm != "" {
		fmt.Fprint(out, " --robot ", s.arm)
	}
	for _, take := range s.training {
		fmt.Fprint(out, " ", s.path(take))
	}
	fmt.Fprintln(out)
	for _, take := range s.checked {
		fmt.Fprintf(out, "  tellwatt check --model %s.model --report my-%s %s\n", own, s.reportName(take), s.path(take))
	}
}
