package robot

import (
	"errors"

	"github.com/tellwatt/tellwatt/detect"
)

const checkpointVersion = 1

type savedDetector struct {
	Detector detectorState
	Sampler  samplerState
	Meter    errorMeterState
}

func (d *detector) MarshalBinary() ([]byte, error) {
	return detect.EncodeState(checkpointVersion, &savedDetector{d.state, d.sampler.state, d.errorMeter.state})
}

func (d *detector) UnmarshalBinary(data []byte) error {
	saved, err := detect.DecodeState[savedDetector](checkpointVersion, data)
	if err != nil {
		return err
	}
	if len(saved.Sampler.Now) != len(d.sampler.row) || len(saved.Meter.Squares) != len(d.errorMeter.state.Squares) {
		return errors.New("the saved state belongs to another model")
	}
	d.state, d.sampler.state, d.errorMeter.state = saved.Detector, saved.Sampler, saved.Meter
	return nil
}
