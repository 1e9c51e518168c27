package model

import (
	"fmt"
	"strings"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/printer/c2en"
	"github.com/tellwatt/tellwatt/printer/twin"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/robot/cycle"
	"github.com/tellwatt/tellwatt/robot/lstm"
	"github.com/tellwatt/tellwatt/robot/sar"
	"github.com/tellwatt/tellwatt/robot/svm"
)

type methodEntry struct {
	name  string
	kind  recording.Kind
	build func(Settings) detect.Method
}

// methods lists every method. The first for each kind of machine is its default.
var methods = []methodEntry{
	{"twin", recording.Printer, func(Settings) detect.Method { return twin.Method{} }},
	{"c2en", recording.Printer, func(s Settings) detect.Method {
		return c2en.Method{Window: s.Window, Weighting: c2en.Weighting(s.Weighting), K: s.K}
	}},
	{"cycle", recording.Robot, func(s Settings) detect.Method { return cycle.Method{Arm: s.Arm, Program: s.Program} }},
	{"sar", recording.Robot, func(s Settings) detect.Method { return sar.Method{Arm: s.Arm, Axes: s.Axes} }},
	{"lstm", recording.Robot, func(s Settings) detect.Method { return lstm.Method{Arm: s.Arm, Axes: s.Axes} }},
	{"svm", recording.Robot, func(s Settings) detect.Method { return svm.Method{Arm: s.Arm} }},
}

// MethodNames lists the methods for a kind of machine, the default first.
func MethodNames(kind recording.Kind) []string {
	var names []string
	for _, method := range methods {
		if method.kind == kind {
			names = append(names, method.name)
		}
	}
	return names
}

// NewMethod returns the method that the settings choose for a kind of machine.
func (s Settings) NewMethod(kind recording.Kind) (detect.Method, error) {
	method, err := s.findMethod(kind)
	if err != nil {
		return nil, err
	}
	return method.build(s), nil
}

func (s Settings) findMethod(kind recording.Kind) (methodEntry, error) {
	for _, method := range methods {
		if method.kind == kind && (s.Method == "" || strings.EqualFold(s.Method, method.name)) {
			return method, nil
		}
	}
	return methodEntry{}, fmt.Errorf("there is no method %q for a %s (there are: %s)", s.Method, kind, strings.Join(MethodNames(kind), ", "))
}
