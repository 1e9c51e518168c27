// Package rosbag reads the JointState messages of a ROS 2 bag in the MCAP format.
package rosbag

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/foxglove/mcap/go/mcap"
	"github.com/klauspost/compress/zstd"
)

// Magic is the prefix of a bag.
var Magic = mcap.Magic

const (
	// zstdMagic is the prefix of a message that rosbag2 has compressed by itself.
	zstdMagic = "\x28\xb5\x2f\xfd"
	// maxRecordBytes limits a record and a decompressed chunk. Chunks are usually under 1 MiB.
	maxRecordBytes = 256 << 20
)

// ReadJointStates calls visit for each message in file order, and reuses its argument. For a bag
// that was not closed, it returns io.ErrUnexpectedEOF after the last whole chunk.
func ReadJointStates(bag io.Reader, visit func(*JointState) error) error {
	lexer, err := mcap.NewLexer(bag, &mcap.LexerOptions{ValidateChunkCRCs: true, MaxRecordSize: maxRecordBytes, MaxDecompressedChunkSize: maxRecordBytes})
	if err != nil {
		return err
	}
	defer lexer.Close()
	decompressor, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxRecordBytes))
	if err != nil {
		return err
	}
	defer decompressor.Close()
	r := &reader{lexer: lexer, decompressor: decompressor, isJointState: map[uint16]bool{}, topics: map[uint16]string{}}
	for {
		switch token, err := r.readRecord(); {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return io.ErrUnexpectedEOF
		case err != nil:
			return fmt.Errorf("the bag is damaged, or has a record over %d MiB: %w", maxRecordBytes>>20, err)
		case token == mcap.TokenDataEnd:
			return nil
		case token == mcap.TokenMessage && r.state.Topic != "":
			if err := visit(&r.state); err != nil {
				return err
			}
		}
	}
}

type reader struct {
	lexer        *mcap.Lexer
	decompressor *zstd.Decoder
	record       []byte
	// isJointState is indexed by schema ID, and topics by the ID of a JointState channel.
	isJointState map[uint16]bool
	topics       map[uint16]string
	// state holds the last message. Its Topic is empty if that was of another type.
	state JointState
}

func (r *reader) readRecord() (token mcap.TokenType, err error) {
	// The library slices by some length fields without checking them.
	defer func() {
		if recover() != nil {
			err = errors.New("a length field is out of range")
		}
	}()
	if token, r.record, err = r.lexer.Next(r.record); err != nil {
		return token, err
	}
	switch token {
	case mcap.TokenSchema:
		schema, err := mcap.ParseSchema(r.record)
		if err == nil {
			r.isJointState[schema.ID] = schema.Name == "sensor_msgs/msg/JointState"
		}
		return token, err
	case mcap.TokenChannel:
		channel, err := mcap.ParseChannel(r.record)
		if err == nil && r.isJointState[channel.SchemaID] && channel.MessageEncoding == "cdr" {
			r.topics[channel.ID] = channel.Topic[:min(len(channel.Topic), maxNameBytes)]
		}
		return token, err
	case mcap.TokenMessage:
		return token, r.decodeMessage()
	default:
		return token, nil
	}
}

func (r *reader) decodeMessage() error {
	var message mcap.Message
	err := message.PopulateFrom(r.record, false)
	if r.state.Topic = r.topics[message.ChannelID]; err != nil || r.state.Topic == "" {
		return err
	}
	if bytes.HasPrefix(message.Data, []byte(zstdMagic)) {
		message.Data, err = r.decompressor.DecodeAll(message.Data, nil)
	}
	if err != nil || !r.state.decode(message.Data) {
		return fmt.Errorf("a message on %q is not a JointState", r.state.Topic)
	}
	if r.state.Time == 0 {
		r.state.Time = float64(message.LogTime) / 1e9
	}
	return nil
}
