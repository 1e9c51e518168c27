// Package model trains models with any of tellwatt's methods, and keeps them in files.
package model

import (
	"bytes"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/google/renameio/v2/maybe"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/strictjson"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

// Format is the version of the model files that this build writes, and the newest that it reads.
const Format = 2

// MaxFileBytes is the limit on a model file's size.
const MaxFileBytes = 256 << 20

// File is a trained model with what is needed to use it. It is itself a detect.Model.
type File struct {
	Kind   recording.Kind
	Method string
	// Columns and Channels are how the training recordings were read.
	Columns  map[string]string
	Channels []string
	Model    detect.Model
	// Machines holds the model as adapted to single machines, by name.
	Machines map[string]detect.Model
}

// envelope is the stored form of a File. Each method encodes and migrates its own models.
type envelope struct {
	Format   int                       `json:"format"`
	Kind     recording.Kind            `json:"kind"`
	Method   string                    `json:"method"`
	Columns  map[string]string         `json:"columns,omitempty,omitzero"`
	Channels []string                  `json:"channels,omitempty,omitzero"`
	Model    jsontext.Value            `json:"model"`
	Machines map[string]jsontext.Value `json:"machines,omitempty,omitzero"`
}

// Start prepares to check one run, if it is of the model's kind of machine.
func (f *File) Start(header recording.Header) (detect.Detector, error) {
	if header.Kind != f.Kind {
		return nil, fmt.Errorf("the model is for a %s, but this recording is of a %s", f.Kind, header.Kind)
	}
	return f.Model.Start(header)
}

// Describe reports what the model learned and what it can detect.
func (f *File) Describe() detect.Description { return f.Model.Describe() }

// For returns the model as adapted to a machine, or the shared model if there is no adaptation.
func (f *File) For(machine string) *File {
	selected := *f
	if adapted, ok := f.Machines[machine]; ok {
		selected.Model = adapted
	}
	return &selected
}

// ReadOptions returns the options that read a recording as the training ones were read.
func (f *File) ReadOptions() fileio.Options {
	return fileio.Options{Columns: f.Columns, ColumnsOptional: true, Channels: f.Channels}
}

// Marshal returns the file's bytes, which are the same for the same model.
func (f *File) Marshal() ([]byte, error) {
	s := envelope{Format: Format, Kind: f.Kind, Method: f.Method, Columns: f.Columns, Channels: f.Channels, Machines: map[string]jsontext.Value{}}
	var err error
	if s.Model, err = jsonv1.Marshal(f.Model); err != nil {
		return nil, fmt.Errorf("encode the model: %w", err)
	}
	for name, adapted := range f.Machines {
		if s.Machines[name], err = jsonv1.Marshal(adapted); err != nil {
			return nil, fmt.Errorf("encode the model for %q: %w", name, err)
		}
	}
	data, err := jsonv1.Marshal(s)
	if len(data) >= MaxFileBytes {
		return nil, fmt.Errorf("the model would be larger than the limit of %d MiB", MaxFileBytes>>20)
	}
	return append(data, '\n'), err
}

// Unmarshal reads a model file's bytes.
func Unmarshal(data []byte) (*File, error) {
	// A newer format may have changed any other field, so the version is read on its own.
	var version struct {
		Format int `json:"format"`
	}
	err := json.Unmarshal(data, &version)
	switch {
	case version.Format > Format:
		return nil, fmt.Errorf("the model has format version %d, which is newer than the %d that this tellwatt reads; upgrade tellwatt", version.Format, Format)
	case len(bytes.TrimSpace(data)) == 0:
		return nil, errors.New("the model file is empty")
	case err != nil && bytes.Contains(data[:min(len(data), 64)], []byte(`"format"`)):
		return nil, fmt.Errorf("the model is cut off or damaged: %w", err)
	case err != nil || version.Format < 1:
		return nil, errors.New("this is not a tellwatt model")
	}
	var s envelope
	if err := strictjson.Unmarshal(data, &s); err != nil {
		return nil, fmt.Errorf("the model is damaged: %w", err)
	}
	return s.decode()
}

func (s envelope) decode() (*File, error) {
	method, err := Settings{Method: s.Method}.NewMethod(s.Kind)
	if err != nil {
		return nil, err
	}
	f := &File{Kind: s.Kind, Method: s.Method, Columns: s.Columns, Channels: s.Channels, Machines: map[string]detect.Model{}}
	if f.Model, err = method.Decode(s.Model); err != nil {
		return nil, fmt.Errorf("the model is damaged: %w", err)
	}
	for name, data := range s.Machines {
		if f.Machines[name], err = method.Decode(data); err != nil {
			return nil, fmt.Errorf("the model for %q is damaged: %w", name, err)
		}
	}
	return f, nil
}

// Save writes the model file atomically: a failure leaves the old file unchanged.
func (f *File) Save(path string) error {
	data, err := f.Marshal()
	if err == nil {
		err = maybe.WriteFile(path, data, 0o644)
	}
	if err != nil {
		return fmt.Errorf("save %s: %w", path, err)
	}
	return nil
}

// Load reads a model file.
func Load(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxFileBytes {
		return nil, fmt.Errorf("%s: the file is larger than the limit of %d MiB for a model", path, MaxFileBytes>>20)
	}
	f, err := Unmarshal(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}
