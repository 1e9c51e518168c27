package rws

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/httpdev"
)

type items []map[string]json.RawMessage

// resource is a response. Version 1.0 has its data in _embedded._state; version 2.0 has it in state,
// or for I/O signals in _embedded.resources.
type resource struct {
	State    items
	Embedded struct {
		State     items `json:"_state"`
		Resources items
	} `json:"_embedded"`
}

// fetchTexts returns fields of a resource.
func (d *driver) fetchTexts(ctx context.Context, path string, names ...string) ([]string, error) {
	response, err := httpdev.Get[resource](ctx, d.client, path+d.query)
	if err != nil {
		return nil, err
	}
	found := slices.Concat(response.State, response.Embedded.State, response.Embedded.Resources)
	fetchTexts := make([]string, len(names))
	for i, name := range names {
		if len(found) == 0 || json.Unmarshal(found[0][name], &fetchTexts[i]) != nil {
			return nil, device.NewMalformedError("%s gives no %s", path, name)
		}
	}
	return fetchTexts, nil
}

// fetchNumbers returns fields that hold numbers, which a controller sends as strings.
func (d *driver) fetchNumbers(ctx context.Context, path string, names ...string) ([]float64, error) {
	fetchTexts, err := d.fetchTexts(ctx, path, names...)
	if err != nil {
		return nil, err
	}
	fetchNumbers := make([]float64, len(fetchTexts))
	for i, text := range fetchTexts {
		if fetchNumbers[i], err = strconv.ParseFloat(text, 64); err != nil {
			return nil, device.NewMalformedError("%s is %.40q", names[i], text)
		}
	}
	return fetchNumbers, nil
}
