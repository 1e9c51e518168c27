package importer

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/mtconnect"
	"github.com/tellwatt/tellwatt/internal/textfile"
	"github.com/tellwatt/tellwatt/recording"
)

// readMTConnect converts an agent's responses to current and sample requests, saved in one file.
func (m *importer) readMTConnect(path string, w *robotWriter) error {
	return withFile(path, func(content io.Reader) error {
		observations, err := m.readObservations(path, content)
		if err != nil {
			return err
		}
		options := mtconnect.Options{Device: m.Pick}
		for _, channel := range m.Channels {
			options.Selection.AddChannel(channel)
		}
		converter, err := mtconnect.NewConverter(observations, options)
		if err != nil {
			return err
		}
		var state recording.State
		converter.Convert(observations, func(row device.Robot) {
			if w.layout = row.Layout; err == nil {
				// Adapters stamp their data items independently.
				err = w.write(max(row.Clock, w.lastTime), filterState(&state, row.State), row.Values)
			}
		})
		return err
	})
}

// readObservations returns the observations of all documents in order, each once.
func (m *importer) readObservations(path string, content io.Reader) (observations []mtconnect.Observation, err error) {
	const maxXMLBytes = 512 << 20
	limited := &io.LimitedReader{R: textfile.Decode(content), N: maxXMLBytes}
	decoder, instanceID, instanceStart := mtconnect.NewDecoder(limited), "", 0
	// Documents overlap, and sequence numbers restart with the agent.
	endInstance := func() {
		instance := observations[instanceStart:]
		slices.SortStableFunc(instance, func(a, b mtconnect.Observation) int { return cmp.Compare(a.Sequence, b.Sequence) })
		instanceStart += len(slices.Compact(instance))
		observations = observations[:instanceStart]
	}
	for m.ctx.Err() == nil {
		document, err := mtconnect.ParseDocument(decoder)
		syntaxErr, _ := errors.AsType[*xml.SyntaxError](err)
		_, isAgentError := errors.AsType[*mtconnect.AgentError](err)
		switch {
		case limited.N <= 0:
			return nil, fmt.Errorf("it holds more than the limit of %d MiB; import it in parts", maxXMLBytes>>20)
		case err == nil:
			if document.InstanceID != instanceID {
				endInstance()
			}
			instanceID, observations = document.InstanceID, append(observations, document.Observations...)
		case len(observations) > 0 && isAgentError:
			m.addNote("%s: a document was left out: %v.", path, err)
		case len(observations) > 0 && (errors.Is(err, io.ErrUnexpectedEOF) || syntaxErr != nil && strings.Contains(syntaxErr.Msg, "unexpected EOF")):
			m.addNote("%s is cut off, and was read up to its last whole document.", path)
			fallthrough
		case errors.Is(err, io.EOF):
			endInstance()
			return observations, nil
		default:
			return nil, err
		}
	}
	return nil, m.ctx.Err()
}
