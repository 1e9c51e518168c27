package bus

import (
	jsonv1 "encoding/json"
	"encoding/json/v2"
	"errors"
	"fmt"
)

// messageVersion is the "version" member of each JSON message. Version 1 has no such member. Raise
// it when a member changes its meaning.
const messageVersion = 2

// ErrNewerVersion means that a message or file has a version or a member that this build does not know.
var ErrNewerVersion = errors.New("it was written by a newer tellwatt; upgrade this one")

type versioned[Body any] struct {
	Version int  `json:"version"`
	Body    Body `json:",embed"`
}

var messageOptions = json.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false),
	json.MatchCaseInsensitiveNames(false), json.RejectUnknownMembers(true))

// MarshalMessage encodes a struct as a JSON object with a version. The encoding is deterministic.
func MarshalMessage[Body any](body Body) ([]byte, error) {
	return json.Marshal(versioned[Body]{messageVersion, body}, messageOptions)
}

// UnmarshalMessage strictly decodes what MarshalMessage wrote, in this or an earlier version.
func UnmarshalMessage[Body any](data []byte) (Body, error) {
	var message versioned[Body]
	err := json.Unmarshal(data, &message, messageOptions)
	return message.Body, checkVersion(message.Version, err)
}

func checkVersion(version int, decodeErr error) error {
	switch {
	case version > messageVersion:
		return fmt.Errorf("the message has version %d: %w", version, ErrNewerVersion)
	case errors.Is(decodeErr, json.ErrUnknownName):
		return fmt.Errorf("%w: %w", decodeErr, ErrNewerVersion)
	}
	return decodeErr
}

// marshalList encodes an array of versioned objects.
func marshalList[Body any](bodies []Body) ([]byte, error) {
	messages := make([]versioned[Body], len(bodies))
	for i, body := range bodies {
		messages[i] = versioned[Body]{messageVersion, body}
	}
	return json.Marshal(messages, messageOptions)
}

func unmarshalList[Body any](data []byte) ([]Body, error) {
	var messages []versioned[Body]
	err := json.Unmarshal(data, &messages, messageOptions)
	bodies, version := make([]Body, len(messages)), 0
	for i, message := range messages {
		bodies[i], version = message.Body, max(version, message.Version)
	}
	return bodies, checkVersion(version, err)
}
