package collector

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/domain"
)

// maxSpoolBytes holds a printer's samples for months, and a robot's at 125 Hz for over a day.
const maxSpoolBytes = 1 << 30

// spoolVersion is stored as one byte under versionKey. Version 1 has no such key.
const spoolVersion = 2

var errSpoolFull = errors.New("the spool is full")

// The spool's buckets. All but the last are keyed by machine.
var (
	// queues holds a bucket of batches, by number, for each machine.
	queues = []byte("queues")
	runs   = []byte("runs")
	// series holds where each machine's latest series of numbers began.
	series  = []byte("series")
	singles = []byte("singles")

	assignmentsKey = []byte("orders")
	versionKey     = []byte("version")
)

// spool is what a collector keeps on disk. Its writes are synced, and those that come at the same
// time share one sync.
type spool struct {
	db        *bbolt.DB
	directory string
	size      atomic.Int64
	limit     int64
}

func openSpool(directory string) (*spool, error) {
	if err := os.MkdirAll(directory, 0o700); err != nil {
		return nil, err
	}
	db, err := bbolt.Open(filepath.Join(directory, "spool.db"), 0o600, &bbolt.Options{Timeout: time.Second, FreelistType: bbolt.FreelistMapType})
	if err != nil {
		return nil, err
	}
	s := &spool{db: db, directory: directory, limit: maxSpoolBytes}
	err = db.Update(func(tx *bbolt.Tx) error {
		for _, name := range [][]byte{queues, runs, series, singles} {
			if _, err := tx.CreateBucketIfNotExists(name); err != nil {
				return err
			}
		}
		if stored := tx.Bucket(singles).Get(versionKey); len(stored) > 0 && stored[0] > spoolVersion {
			return fmt.Errorf("it has version %d: %w", stored[0], bus.ErrNewerVersion)
		}
		if err := tx.Bucket(singles).Put(versionKey, []byte{spoolVersion}); err != nil {
			return err
		}
		return tx.Bucket(queues).ForEachBucket(func(machine []byte) error {
			s.size.Add(countBytes(queue(tx, string(machine))))
			return nil
		})
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

func queue(tx *bbolt.Tx, machine string) *bbolt.Bucket {
	return tx.Bucket(queues).Bucket([]byte(machine))
}

func countBytes(queue *bbolt.Bucket) (size int64) {
	cursor := queue.Cursor()
	for key, data := cursor.First(); key != nil; key, data = cursor.Next() {
		size += int64(len(data))
	}
	return size
}

type machineState struct {
	number  uint64
	waiting int
	open    openRun
}

// startSeries begins a new series of batch numbers for a machine, and returns what it left behind.
func (s *spool) startSeries(machine string) (state machineState, err error) {
	key := []byte(machine)
	err = s.db.Batch(func(tx *bbolt.Tx) error {
		queue, err := tx.Bucket(queues).CreateBucketIfNotExists(key)
		if err != nil {
			return err
		}
		var earlier uint64
		if stored := tx.Bucket(series).Get(key); stored != nil {
			earlier = binary.BigEndian.Uint64(stored)
		}
		state = machineState{number: bus.FirstNumber(time.Now(), earlier), waiting: queue.Stats().KeyN}
		if state.open, err = getRun(tx, machine); err != nil {
			return err
		}
		return tx.Bucket(series).Put(key, binary.BigEndian.AppendUint64(nil, state.number))
	})
	return state, err
}

func getRun(tx *bbolt.Tx, machine string) (open openRun, err error) {
	if stored := tx.Bucket(runs).Get([]byte(machine)); stored != nil {
		return bus.UnmarshalMessage[openRun](stored)
	}
	return open, nil
}

func putRun(tx *bbolt.Tx, machine string, open openRun) error {
	data, err := bus.MarshalMessage(open)
	if err != nil {
		return err
	}
	return tx.Bucket(runs).Put([]byte(machine), data)
}

// addBatch queues a batch. One that comes with a change of the open run is taken even past the limit.
func (s *spool) addBatch(machine string, number uint64, data []byte, open *openRun) error {
	if open == nil && s.size.Load() >= s.limit {
		return errSpoolFull
	}
	err := s.db.Batch(func(tx *bbolt.Tx) error {
		queue := queue(tx, machine)
		queue.FillPercent = 1 // Keys only ever grow.
		if err := queue.Put(binary.BigEndian.AppendUint64(nil, number), data); err != nil || open == nil {
			return err
		}
		return putRun(tx, machine, *open)
	})
	if err == nil {
		s.size.Add(int64(len(data)))
	}
	return err
}

// readOldest returns the first batch of a machine's queue.
func (s *spool) readOldest(machine string) (batch []byte, err error) {
	err = s.db.View(func(tx *bbolt.Tx) error {
		_, data := queue(tx, machine).Cursor().First()
		batch = bytes.Clone(data)
		return nil
	})
	return batch, err
}

// removeOldest deletes the first batch of a machine's queue, and joins those that follow into one, so that
// catching up takes few messages. None of them has been sent, and the joined one is stored before it
// is, so a batch that is sent twice is the same both times. It returns by how many the queue shrank.
func (s *spool) removeOldest(machine string) (removedCount int, err error) {
	var freed int
	err = s.db.Batch(func(tx *bbolt.Tx) error {
		queue := queue(tx, machine)
		cursor := queue.Cursor()
		sent, data := cursor.First()
		head, first := cursor.Next()
		removedKeys, joined := [][]byte{sent}, bytes.Clone(first)
		for freed = len(data); head != nil && len(joined) < maxBatchBytes; {
			key, next := cursor.Next()
			longer, ok := bus.JoinBatches(joined, next)
			if !ok {
				break
			}
			removedKeys, freed, joined = append(removedKeys, key), freed+len(joined)+len(next)-len(longer), longer
		}
		var err error
		if removedCount = len(removedKeys); removedCount > 1 {
			err = queue.Put(head, joined)
		}
		for _, key := range removedKeys {
			err = errors.Join(err, queue.Delete(key))
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	s.size.Add(-int64(freed))
	return removedCount, nil
}

// saveProgress updates those of the runs that are still under way.
func (s *spool) saveProgress(latest map[string]openRun) error {
	if len(latest) == 0 {
		return nil
	}
	return s.db.Batch(func(tx *bbolt.Tx) error {
		for machine, open := range latest {
			stored, err := getRun(tx, machine)
			if err == nil && stored.ID == open.ID {
				err = putRun(tx, machine, open)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// deleteMachine deletes what is kept for a machine, but for its series.
func (s *spool) deleteMachine(machine string) error {
	err := s.db.Update(func(tx *bbolt.Tx) error {
		if queue(tx, machine) == nil {
			return nil
		}
		s.size.Add(-countBytes(queue(tx, machine)))
		return errors.Join(tx.Bucket(queues).DeleteBucket([]byte(machine)), tx.Bucket(runs).Delete([]byte(machine)))
	})
	s.openHeatUpLog(machine).clear()
	return errors.Join(err, s.openNextJob(machine).set(""), s.runJobs(machine, "").remove())
}

func (s *spool) assignments() (assignments map[string]bus.CaptureAssignment, err error) {
	err = s.db.View(func(tx *bbolt.Tx) error {
		if stored := tx.Bucket(singles).Get(assignmentsKey); stored != nil {
			return json.Unmarshal(stored, &assignments)
		}
		return nil
	})
	return assignments, err
}

func (s *spool) saveAssignments(assignments map[string]bus.CaptureAssignment) error {
	data, err := json.Marshal(assignments)
	if err != nil {
		return err
	}
	return s.db.Update(func(tx *bbolt.Tx) error { return tx.Bucket(singles).Put(assignmentsKey, data) })
}

// jobFiles is a directory with compressed copies of one run's jobs, by hash. They stay until the run's end is sent.
type jobFiles string

func (s *spool) runJobs(machine, run string) jobFiles {
	return jobFiles(filepath.Join(s.directory, "jobs", machine, run))
}

func (j jobFiles) path(hash string) string { return filepath.Join(string(j), hash) }

func (j jobFiles) open(hash string) (*gcode.Job, error) {
	return gcode.Open(j.path(hash), jobs.CaptureOptions)
}

func (j jobFiles) remove() error { return os.RemoveAll(string(j)) }

func (j jobFiles) saveJob(ref domain.JobRef, job *gcode.Job) error {
	if _, err := os.Stat(j.path(ref.Hash)); job == nil || err == nil {
		return nil
	}
	if err := os.MkdirAll(string(j), 0o700); err != nil {
		return err
	}
	file, err := os.Create(j.path(ref.Hash))
	if err != nil {
		return err
	}
	return errors.Join(bus.CompressJob(file, job), file.Sync(), file.Close())
}
