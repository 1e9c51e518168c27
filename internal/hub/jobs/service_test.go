package jobs

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store/storetest"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

type fakeMachines struct{ clearedJobs []string }

func (*fakeMachines) SetJobList(string) {}
func (m *fakeMachines) ClearNextJob(_ context.Context, jobID string) {
	m.clearedJobs = append(m.clearedJobs, jobID)
}

func TestRemovedJobIsNeitherFoundNorNext(t *testing.T) {
	var machines fakeMachines
	s := &Service{Store: storetest.Open(t), Files: jobs.Open(t.TempDir()), Machines: &machines}
	added := testenv.Must(s.Add(t.Context(), "part.gcode", strings.NewReader("G28\nG1 X10 Y10 Z0.2 E1 F1200\n")))
	if _, name, err := s.Find(added.ID); err != nil || name != "part.gcode" {
		t.Errorf("got %q, %v", name, err)
	}
	testenv.Check(t, s.Remove(t.Context(), "part.gcode"))
	if _, _, err := s.Find(added.ID); domain.Status(err) != http.StatusNotFound || !slices.Equal(machines.clearedJobs, []string{added.ID}) {
		t.Errorf("got %v, and cleared %q", err, machines.clearedJobs)
	}
	if _, err := s.Add(t.Context(), "photo.gcode", strings.NewReader("\x89PNG\x00\x00")); domain.Status(err) != http.StatusUnprocessableEntity {
		t.Errorf("a file that is not G-code gave %v", err)
	}
}
