// Package signing signs the record of a run, and checks it wherever the record has travelled.
//
// A signed record is a DSSE envelope (github.com/secure-systems-lab/dsse) with one Ed25519 signature.
package signing

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/recording"
)

// FileName is the signed record's name in a run's directory.
const FileName = "record.json"

// payloadType carries the format's version. An optional field may be added without changing it.
const payloadType = "application/vnd.tellwatt.run.v1+json"

// Record is what the hub vouches for. Hashes are SHA-256, in hex.
type Record struct {
	Run     string         `json:"run"`
	Machine string         `json:"machine"`
	Kind    recording.Kind `json:"kind"`
	Started time.Time      `json:"started"`
	Ended   time.Time      `json:"ended"`
	JobName string         `json:"job_name,omitempty"`
	// Job is the hash of the trusted job's plain text, and Model that of the model file.
	Job   string `json:"job,omitempty"`
	Model string `json:"model,omitempty"`
	// Files holds the hash of each file of the recording, by name.
	Files map[string]string `json:"files"`
	detect.Assessment
	Alerts []detect.Alert `json:"alerts"`
	// Carried holds the alerts that a robot's previous monitor raised across the start of this run.
	Carried    []detect.Alert       `json:"carried,omitempty"`
	Notices    []detect.Notice      `json:"notices,omitempty"`
	Accepted   []Acceptance         `json:"accepted,omitempty"`
	Tolerances recording.Tolerances `json:"tolerances,omitzero"`
	// Order is the part or order number.
	Order   string          `json:"order,omitempty"`
	LateJob *domain.LateJob `json:"late_job,omitempty"`
}

// Acceptance says who answered for the change that an alert reports. It does not alter the verdict.
type Acceptance struct {
	Alert string    `json:"alert"`
	By    string    `json:"by"`
	Time  time.Time `json:"time"`
}

// FindAcceptance returns the acceptance of the alert with this ID, or nil.
func (r Record) FindAcceptance(alertID string) *Acceptance {
	if index := slices.IndexFunc(r.Accepted, func(a Acceptance) bool { return a.Alert == alertID }); index >= 0 {
		return &r.Accepted[index]
	}
	return nil
}

// SignRecord signs a record.
func (k Key) SignRecord(record Record) ([]byte, error) {
	payload, err := json.Marshal(record)
	if err != nil {
		return nil, err
	}
	signer, err := dsse.NewEnvelopeSigner(k)
	if err != nil {
		return nil, err
	}
	envelope, err := signer.SignPayload(context.Background(), payloadType, payload)
	if err != nil {
		return nil, err
	}
	return json.MarshalIndent(envelope, "", "  ")
}

// ErrAltered means that a record or its files are not what was signed.
var ErrAltered = errors.New("not genuine")

// verifyEnvelope returns a signed record if it was signed by this key.
func (p PublicKey) verifyEnvelope(signed []byte) (record Record, err error) {
	var envelope dsse.Envelope
	if err := json.Unmarshal(trimBOM(signed), &envelope); err != nil || len(envelope.Signatures) == 0 {
		return record, errors.New("this is not a signed record")
	}
	verifier, err := dsse.NewEnvelopeVerifier(p)
	if err != nil {
		return record, err
	}
	if _, err := verifier.Verify(context.Background(), &envelope); err != nil {
		return record, fmt.Errorf("%w: the record was changed, or signed by another key than %s", ErrAltered, p)
	}
	if envelope.PayloadType != payloadType {
		return record, fmt.Errorf("the record is of the type %.80q, which this tellwatt cannot read; upgrade it", envelope.PayloadType)
	}
	payload, err := envelope.DecodeB64Payload()
	if err == nil {
		err = jsonv2.Unmarshal(payload, &record, jsonv2.RejectUnknownMembers(true))
	}
	if errors.Is(err, jsonv2.ErrUnknownName) {
		err = fmt.Errorf("the record is genuine, but a newer tellwatt wrote it; upgrade this one: %w", err)
	}
	return record, err
}

// HashFiles returns the hash of each file in a run's directory, but for the record and hidden files.
func HashFiles(directory fs.FS) (map[string]string, error) {
	entries, err := fs.ReadDir(directory, ".")
	if err != nil {
		return nil, err
	}
	hashes := map[string]string{}
	for _, entry := range entries {
		if entry.IsDir() || entry.Name() == FileName || entry.Name()[0] == '.' {
			continue
		}
		if hashes[entry.Name()], err = hashFile(directory, entry.Name()); err != nil {
			return nil, err
		}
	}
	return hashes, nil
}

func hashFile(directory fs.FS, name string) (string, error) {
	file, err := directory.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return hex.EncodeToString(sum.Sum(nil)), err
}

// checkFiles checks that a directory holds the record's files and no others.
func (r Record) checkFiles(directory fs.FS) error {
	found, err := HashFiles(directory)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(r.Files)) {
		switch found[name] {
		case r.Files[name]:
			delete(found, name)
		case "":
			return fmt.Errorf("%w: %s is missing", ErrAltered, name)
		default:
			return fmt.Errorf("%w: %s was changed", ErrAltered, name)
		}
	}
	if len(found) > 0 {
		return fmt.Errorf("%w: %q was added", ErrAltered, slices.Min(slices.Collect(maps.Keys(found))))
	}
	return nil
}
