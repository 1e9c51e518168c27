package detect

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"reflect"
	"sync"
)

// ErrCheckpointVersion means that a saved state has another version or other fields than this
// build's. It must be discarded, and the run checked again from its recording.
var ErrCheckpointVersion = errors.New("the checkpoint was saved by another version")

// EncodeState serializes a state behind its version and a fingerprint of its field names and
// types, because gob silently drops renamed fields. Raise version when a field's meaning changes.
func EncodeState[State any](version uint8, state *State) ([]byte, error) {
	buffer := bytes.NewBuffer(checkpointPrefix[State](version))
	err := gob.NewEncoder(buffer).Encode(state)
	return buffer.Bytes(), err
}

// DecodeState reads what EncodeState wrote. It returns ErrCheckpointVersion if the version or the
// fingerprint differs.
func DecodeState[State any](version uint8, data []byte) (*State, error) {
	payload, ok := bytes.CutPrefix(data, checkpointPrefix[State](version))
	if !ok {
		return nil, ErrCheckpointVersion
	}
	state := new(State)
	if err := gob.NewDecoder(bytes.NewReader(payload)).Decode(state); err != nil {
		return nil, fmt.Errorf("decode checkpoint: %w", err)
	}
	return state, nil
}

const fingerprintBytes = 8

// fingerprints caches a [fingerprintBytes]byte for each reflect.Type.
var fingerprints sync.Map

func checkpointPrefix[State any](version uint8) []byte {
	stateType := reflect.TypeFor[State]()
	cached, ok := fingerprints.Load(stateType)
	if !ok {
		hash := sha256.New()
		writeSchema(hash, stateType, map[reflect.Type]bool{})
		cached = [fingerprintBytes]byte(hash.Sum(nil))
		fingerprints.Store(stateType, cached)
	}
	fingerprint := cached.([fingerprintBytes]byte)
	return append(fingerprint[:], version)
}

// writeSchema writes the exported field names and the kinds that gob encodes for valueType.
func writeSchema(out io.Writer, valueType reflect.Type, ancestors map[reflect.Type]bool) {
	fmt.Fprintf(out, "%s(", valueType.Kind())
	defer fmt.Fprint(out, ")")
	if ancestors[valueType] {
		return
	}
	ancestors[valueType] = true
	defer delete(ancestors, valueType)
	switch valueType.Kind() {
	case reflect.Struct:
		for field := range valueType.Fields() {
			if field.IsExported() {
				fmt.Fprint(out, field.Name, " ")
				writeSchema(out, field.Type, ancestors)
			}
		}
	case reflect.Array:
		fmt.Fprint(out, valueType.Len())
		writeSchema(out, valueType.Elem(), ancestors)
	case reflect.Map:
		writeSchema(out, valueType.Key(), ancestors)
		writeSchema(out, valueType.Elem(), ancestors)
	case reflect.Pointer, reflect.Slice:
		writeSchema(out, valueType.Elem(), ancestors)
	}
}
