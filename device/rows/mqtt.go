package rows

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/mqttdev"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

func init() {
	device.Register(device.Scheme{
		Name: "mqtt-rows", Title: "Robot rows over MQTT", Example: "mqtt-rows://broker.example/cell/arm?independent=true",
		Source: recording.Arm, Open: openTopic,
	})
}

type topic struct {
	broker  mqttdev.Broker
	name    string
	options fileio.Options
	// columns is the header of messages that are CSV.
	columns string
}

func openTopic(address *device.Address) (device.Driver, error) {
	t := topic{mqttdev.NewBroker(address), strings.TrimPrefix(address.Path(), "/"), readOptions(address), address.Text("columns", "")}
	if t.name == "" || strings.ContainsAny(t.name, "+#") {
		return nil, errors.New("give one robot's topic after the host, without wildcards")
	}
	return t, nil
}

func (t topic) Run(ctx context.Context, emit func(device.Reading)) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	lines := make(chan []byte)
	table := &feed{ctx: ctx, lines: lines}
	messages := &converter{options: t.options, isCSV: t.columns != ""}
	if messages.isCSV {
		table.rest = []byte(t.columns + "\n")
	}
	go func() {
		stop(t.broker.Listen(ctx, t.name, func(message mqttdev.Message) error {
			// A retained message is where the robot once was.
			if message.Retained {
				return nil
			}
			text, err := messages.toLines(message.Payload)
			if err != nil {
				return err
			}
			select {
			case lines <- text:
			case <-ctx.Done():
			}
			return nil
		}))
	}()
	return table.emitRows(t.name, t.options, emit)
}

// converter writes messages as a table. The columns of JSON objects are the keys of the first.
type converter struct {
	isCSV   bool
	options fileio.Options
	columns []string
	// droppedKeys are the latest keys beyond columns that were found to add no axis.
	droppedKeys []string
}

// axisSet is the joints and coordinates that a table is read for.
type axisSet struct {
	width  int
	absent [3]bool
}

// findAxes returns the axes of a table with these columns, or none if it is refused.
func (c *converter) findAxes(columns []string) axisSet {
	var header bytes.Buffer
	_ = csv.NewWriter(&header).WriteAll([][]string{columns}) // A buffer cannot fail.
	table, err := fileio.ReadLive("", &header, c.options)
	if err != nil {
		return axisSet{}
	}
	return axisSet{table.Layout.PoseWidth(), table.Layout.AbsentAxes}
}

func (c *converter) toLines(payload []byte) ([]byte, error) {
	if c.isCSV {
		return append(payload, '\n'), nil
	}
	cells, err := flattenJSON(payload)
	if err != nil {
		return nil, device.NewMalformedError("a message is not a JSON object (for CSV, give the option columns): %w", err)
	}
	var records [][]string
	if c.columns == nil {
		// A state or a channel may come only now and then.
		c.columns = slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Keys(cells)), c.options.Channels, []string{"state"}))))
		records = append(records, c.columns)
	}
	var lateKeys []string
	for key := range cells {
		if !slices.Contains(c.columns, key) {
			lateKeys = append(lateKeys, key)
		}
	}
	if slices.Sort(lateKeys); len(lateKeys) > 0 && !slices.Equal(lateKeys, c.droppedKeys) {
		// Motion along a dropped axis would go unchecked.
		if c.findAxes(slices.Concat(c.columns, lateKeys)) != c.findAxes(c.columns) {
			return nil, device.NewMalformedError("a message has an axis among %.200q, which the first message lacked", lateKeys)
		}
		c.droppedKeys = lateKeys
	}
	row := make([]string, len(c.columns))
	for i, column := range c.columns {
		row[i] = cells[column]
	}
	var text bytes.Buffer
	err = csv.NewWriter(&text).WriteAll(append(records, row))
	return text.Bytes(), err
}

// flattenJSON returns an object's plain values as text, with an array called joints as j1, j2 and so on.
func flattenJSON(payload []byte) (map[string]string, error) {
	var object map[string]json.RawMessage
	if err := json.Unmarshal(payload, &object); err != nil {
		return nil, err
	}
	var joints []json.RawMessage
	if json.Unmarshal(object["joints"], &joints) == nil {
		for i, joint := range joints {
			object[fmt.Sprint("j", i+1)] = joint
		}
	}
	cells := map[string]string{}
	for key, value := range object {
		var text string
		if json.Unmarshal(value, &text) == nil {
			cells[key] = text
		} else if value[0] != '[' && value[0] != '{' {
			cells[key] = string(value)
		}
	}
	return cells, nil
}
