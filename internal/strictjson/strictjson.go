// Package strictjson decodes stored JSON so that a renamed key is an error, not a zero value.
package strictjson

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"iter"
)

// Unmarshal decodes data into value. It rejects unknown and duplicate keys, and requires every key
// that encoding value would write: a field is optional only if it is tagged omitzero or omitempty.
func Unmarshal[T any](data []byte, value *T) error {
	if err := json.Unmarshal(data, value, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	encoded, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		return err
	}
	present := map[jsontext.Pointer]bool{}
	for key := range keys(data) {
		present[key] = true
	}
	for key := range keys(encoded) {
		if !present[key] {
			return fmt.Errorf("key %q is missing", key)
		}
	}
	return nil
}

// keys yields the path of each object key in valid JSON.
func keys(data []byte) iter.Seq[jsontext.Pointer] {
	return func(yield func(jsontext.Pointer) bool) {
		decoder := jsontext.NewDecoder(bytes.NewBuffer(data))
		for _, err := decoder.ReadToken(); err == nil; _, err = decoder.ReadToken() {
			kind, tokenCount := decoder.StackIndex(decoder.StackDepth())
			if kind == '{' && tokenCount%2 == 1 && !yield(decoder.StackPointer()) {
				return
			}
		}
	}
}
