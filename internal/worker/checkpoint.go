package worker

import (
	"errors"

	"github.com/klauspost/compress/snappy"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/domain"
)

const checkpointVersion = 1

// checkpoint is all that a worker needs to continue with a machine.
type checkpoint struct {
	Collector string
	// Cursor and Number are those of the last batch processed.
	Cursor domain.Cursor
	Number uint64
	// Run is nil between runs.
	Run *run
	// Previous is a robot's last run as it was just before its end. While Run is set, its monitor
	// continues, to cover the time that the new monitor needs to localize the robot.
	Previous *run
	// SkippedRun names a run whose batches are ignored: it has its verdict, or its header is lost.
	SkippedRun string
}

func (c checkpoint) encode() ([]byte, error) {
	var runErr, previousErr error
	c.Run, runErr = c.Run.snapshot()
	c.Previous, previousErr = c.Previous.snapshot()
	data, err := detect.EncodeState(checkpointVersion, &c)
	return snappy.Encode(nil, data), errors.Join(runErr, previousErr, err)
}

func decodeCheckpoint(compressed []byte) (*checkpoint, error) {
	data, err := snappy.Decode(nil, compressed)
	if err != nil {
		return nil, err
	}
	return detect.DecodeState[checkpoint](checkpointVersion, data)
}
