package rsi

import (
	"errors"
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/tellwatt/tellwatt/device"
)

const (
	pose   = `<RIst X="525.0" Y="0.0" Z="890.0" A="0.0" B="90.0" C="0.0"/>`
	axes   = `<AIPos A1="0.0" A2="-90.0" A3="90.0" A4="0.0" A5="0.0" A6="180.0"/>`
	sample = `<Rob Type="KUKA">` + pose + axes + `<ASPos A1="7" A2="7" A3="7" A4="7" A5="7" A6="7"/>
		<Digin>3</Digin><MACur A1="1.5"/><Delay D="0"/><IPOC>402144</IPOC></Rob>` + "\x00"
)

func decode(text string) (device.Robot, error) {
	var d decoder
	address, err := device.ParseAddress("rsi://robot?input=Digin&channel=current:MACur.A1")
	if err != nil {
		return device.Robot{}, err
	}
	d.selection.ReadSignals(address)
	return d.decode([]byte(text))
}

func TestDecodesWhicheverElementsAreSent(t *testing.T) {
	for left, expected := range map[string][]float64{
		"":   {0, -math.Pi / 2, math.Pi / 2, 0, 0, math.Pi, 525, 0, 890, 3, 1.5},
		pose: {0, -math.Pi / 2, math.Pi / 2, 0, 0, math.Pi, 3, 1.5},
		axes: {525, 0, 890, 3, 1.5},
	} {
		row, err := decode(strings.Replace(sample, left, "", 1))
		if err != nil || row.Clock != 402.144 || row.Layout.Width() != len(expected) || row.Layout.Channels[0] != "current" || !floats.EqualApprox(row.Values, expected, 1e-12) {
			t.Errorf("without %q: got %+v and %v", left, row, err)
		}
	}
}

func TestMissingValueIsNeverZero(t *testing.T) {
	for _, edit := range [][2]string{
		{`A2="-90.0"`, ``}, {`A2="-90.0"`, `A2=""`}, {`X="525.0"`, `X="NaN"`}, {pose + axes, ""}, {"402144", "Inf"}, {"<Digin>3</Digin>", ""},
		{"Rob", "Sen"}, {"</Rob>", ""},
	} {
		if row, err := decode(strings.ReplaceAll(sample, edit[0], edit[1])); !errors.Is(err, device.ErrMalformedResponse) {
			t.Errorf("%q: got %+v and %v", edit, row, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		if row, err := decode(text); err == nil && (len(row.Values) != row.Layout.Width() || floats.HasNaN(row.Values)) {
			t.Errorf("got %+v", row)
		}
	})
}
