package collector

import (
	"os"
	"path/filepath"
	"sync"

	"github.com/google/renameio/v2/maybe"
)

// nextJob is the ID of the trusted job named for a machine's next print. It is kept in a file, so it
// survives a restart and a change of settings.
type nextJob struct {
	path string

	mu sync.Mutex
	id string
}

func (s *spool) openNextJob(machine string) *nextJob {
	path := filepath.Join(s.directory, machine+".next-job")
	id, _ := os.ReadFile(path) // Without it, the print is reported as having no trusted job.
	return &nextJob{path: path, id: string(id)}
}

func (n *nextJob) get() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.id
}

func (n *nextJob) set(id string) (err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if id == "" {
		err = os.RemoveAll(n.path)
	} else {
		err = maybe.WriteFile(n.path, []byte(id), 0o600)
	}
	if err == nil {
		n.id = id
	}
	return err
}
