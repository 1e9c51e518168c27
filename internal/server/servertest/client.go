package servertest

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/internal/web/api"
	"github.com/tellwatt/tellwatt/recording"
)

// Client calls a server's API.
type Client struct {
	T     testing.TB
	Base  string
	Token string
}

// Try sends a request such as "GET /machines", and returns the status and body of the response.
func (c Client) Try(route string, body []byte) (int, []byte, error) {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(c.T.Context(), method, c.Base+api.Prefix+path, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	result, err := io.ReadAll(response.Body)
	return response.StatusCode, result, err
}

// Do sends a request that must succeed, and returns the body of the response.
func (c Client) Do(route string, body []byte) []byte {
	c.T.Helper()
	status, result, err := c.Try(route, body)
	if err != nil || status >= http.StatusMultipleChoices {
		c.T.Fatalf("%s: %d %s %v", route, status, result, err)
	}
	return result
}

// Call is Do with the response decoded.
func Call[T any](c Client, route string, body []byte) (result T) {
	c.T.Helper()
	testenv.Check(c.T, json.Unmarshal(c.Do(route, body), &result))
	return result
}

// JSON encodes a request's body.
func JSON[T any](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// PushBody returns the body of a request that pushes samples.
func PushBody(samples []recording.Sample) []byte {
	given := func(value float64) *float64 {
		if math.IsNaN(value) {
			return nil
		}
		return &value
	}
	claim := func(value float64) (claim api.Claim[float64]) {
		if !math.IsNaN(value) {
			claim = api.NewClaim(value)
		}
		return claim
	}
	rows := make([]api.Sample, len(samples))
	for i, sample := range samples {
		row := api.Sample{Time: sample.Time}
		if sample.State != recording.Unannounced {
			row.State = api.NewClaim(sample.State.String())
		}
		switch r := sample.Report; sample.Source {
		case recording.Meter:
			row.Watts = given(sample.Watts)
		case recording.Host:
			row.Line, row.Nozzle, row.NozzleTarget, row.Bed, row.BedTarget = api.NewClaim(int32(r.Line)), claim(r.Nozzle), claim(r.NozzleTarget), claim(r.Bed), claim(r.BedTarget)
			if c := r.Claims; c != nil {
				row.NozzleDuty, row.BedDuty, row.Fan, row.SpeedFactor = claim(c.NozzleDuty), claim(c.BedDuty), claim(c.Fan), claim(c.SpeedFactor)
				row.FlowFactor, row.ZOffset, row.Filament, row.Excluded = claim(c.FlowFactor), claim(c.ZOffset), claim(c.Filament), api.NewClaim(c.Excluded)
			}
		}
		row.Values = sample.Values
		rows[i] = row
	}
	return JSON(api.Samples{Samples: rows})
}
