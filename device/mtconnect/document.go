package mtconnect

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// Document is an agent's response to a current or sample request.
type Document struct {
	// InstanceID changes when the agent restarts, which resets its sequence numbers.
	InstanceID string
	// NextSequence is the from parameter of the request that continues this document.
	NextSequence uint64
	// Observations holds the samples and events of every device, in order of sequence.
	Observations []Observation
}

// Observation is one value of a data item.
type Observation struct {
	// Device and Component are names, such as "Mazak01" and "X". ComponentType is, for example, "Linear".
	Device, Component, ComponentType string
	// Type is the element's name, such as "Position". Name and SubType may be empty.
	ID, Name, Type, SubType string
	Sequence                uint64
	// Time is in Unix seconds, or 0 if the timestamp is invalid.
	Time float64
	// Value is in the standard's units (millimetres, degrees, percent), or is UNAVAILABLE.
	Value string
}

const unavailable = "UNAVAILABLE"

// AgentError is an MTConnectError document.
type AgentError struct {
	// Code is, for example, OUT_OF_RANGE or NO_DEVICE.
	Code, Message string
}

func (e *AgentError) Error() string {
	return fmt.Sprintf("the agent reports %.40q: %.200q", e.Code, e.Message)
}

type xmlDocument struct {
	XMLName xml.Name
	Header  struct {
		InstanceID   string `xml:"instanceId,attr"`
		NextSequence uint64 `xml:"nextSequence,attr"`
	}
	Devices []struct {
		Name       string `xml:"name,attr"`
		Components []struct {
			Type            string `xml:"component,attr"`
			Name            string `xml:"name,attr"`
			Samples, Events xmlElements
		} `xml:"ComponentStream"`
	} `xml:"Streams>DeviceStream"`
	// Version 1.0 has one Error. Later versions have a list, which from 2.6 names each element after its code.
	Error  xmlElement
	Errors xmlElements
}

type xmlElements struct {
	Elements []xmlElement `xml:",any"`
}

type xmlElement struct {
	XMLName      xml.Name
	ID           string `xml:"dataItemId,attr"`
	Name         string `xml:"name,attr"`
	SubType      string `xml:"subType,attr"`
	Timestamp    string `xml:"timestamp,attr"`
	Sequence     uint64 `xml:"sequence,attr"`
	ErrorCode    string `xml:"errorCode,attr"`
	ErrorMessage string
	Text         string `xml:",chardata"`
}

// ParseDocument reads the next MTConnectStreams document from decoder, skipping any text before it.
// It returns io.EOF if there is none, and an *AgentError for an MTConnectError document.
func ParseDocument(decoder *xml.Decoder) (*Document, error) {
	var root xmlDocument
	switch err := decoder.Decode(&root); {
	case err != nil:
		return nil, err
	case root.XMLName.Local == "MTConnectError":
		first := append(root.Errors.Elements, root.Error)[0]
		return nil, &AgentError{first.ErrorCode, strings.TrimSpace(cmp.Or(first.ErrorMessage, first.Text))}
	case root.XMLName.Local != "MTConnectStreams":
		return nil, fmt.Errorf("the root element is %.40q, expected MTConnectStreams (the response to current or sample)", root.XMLName.Local)
	case root.Header.InstanceID == "":
		return nil, errors.New("the Header has no instanceId")
	}
	document := &Document{InstanceID: root.Header.InstanceID, NextSequence: root.Header.NextSequence}
	for _, device := range root.Devices {
		for _, component := range device.Components {
			for _, element := range slices.Concat(component.Samples.Elements, component.Events.Elements) {
				document.Observations = append(document.Observations, Observation{
					Device: device.Name, Component: component.Name, ComponentType: component.Type,
					ID: element.ID, Name: element.Name, Type: element.XMLName.Local, SubType: element.SubType,
					Sequence: element.Sequence, Time: parseTimestamp(element.Timestamp), Value: strings.TrimSpace(element.Text),
				})
			}
		}
	}
	// A document is grouped by component.
	slices.SortStableFunc(document.Observations, func(a, b Observation) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return document, nil
}

// NewDecoder returns a decoder of one or more documents in UTF-8.
func NewDecoder(r io.Reader) *xml.Decoder {
	decoder := xml.NewDecoder(r)
	// Identifiers and numbers are ASCII, whatever encoding is declared.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	return decoder
}

// parseTimestamp takes a timestamp without a zone for UTC, as the standard prescribes.
func parseTimestamp(text string) float64 {
	for _, zone := range [...]string{"", "Z"} {
		if timestamp, err := time.Parse(time.RFC3339Nano, text+zone); err == nil {
			return float64(timestamp.UnixMicro()) / 1e6
		}
	}
	return 0
}
