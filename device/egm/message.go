package egm

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// message is an encoded protocol buffer. An absent field reads as empty, and a fault is noted in err.
type message struct {
	data []byte
	err  *error
}

// fields yields the wire type and the content of each occurrence of a field.
func (m message) fields(expected protowire.Number) iter.Seq2[protowire.Type, []byte] {
	return func(yield func(protowire.Type, []byte) bool) {
		for rest := m.data; len(rest) > 0; {
			readVarint, kind, size := protowire.ConsumeField(rest)
			if size < 0 {
				*m.err = protowire.ParseError(size)
				return
			}
			_, _, tagSize := protowire.ConsumeTag(rest)
			content := rest[tagSize:size]
			if kind == protowire.BytesType {
				content, _ = protowire.ConsumeBytes(content)
			}
			if rest = rest[size:]; readVarint == expected && !yield(kind, content) {
				return
			}
		}
	}
}

var errWrongType = errors.New("a field has the wrong type")

// lastField returns the content of a field that is not repeated.
func (m message) lastField(readVarint protowire.Number, expected protowire.Type) (content []byte) {
	for kind, found := range m.fields(readVarint) {
		if kind != expected {
			*m.err = errWrongType
			return nil
		}
		content = found
	}
	return content
}

func (m message) readMessage(readVarint protowire.Number) message {
	return message{m.lastField(readVarint, protowire.BytesType), m.err}
}

func (m message) readVarint(readVarint protowire.Number) uint64 {
	value, _ := protowire.ConsumeVarint(m.lastField(readVarint, protowire.VarintType))
	return value
}

// readDoubles reads a field of doubles, packed or not.
func (m message) readDoubles(readVarint protowire.Number) (values []float64) {
	const size = 8
	for kind, content := range m.fields(readVarint) {
		if kind != protowire.Fixed64Type && kind != protowire.BytesType || len(content)%size != 0 {
			*m.err = errWrongType
			return nil
		}
		for ; len(content) > 0; content = content[size:] {
			values = append(values, math.Float64frombits(binary.LittleEndian.Uint64(content)))
		}
	}
	return values
}
