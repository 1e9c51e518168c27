// Package c2en is the command-to-energy network of Truong, Jeon, Wang and Hong, "Monitoring Energy
// Consumption for Cyberattack Detection in Additive Manufacturing Systems" (2025).
//
// A network predicts each command's energy, and an alert is raised when the moving average of its
// errors passes a threshold. It needs the trusted job, a meter, and the printer's progress.
package c2en

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/nn/mlp"
	"github.com/tellwatt/tellwatt/recording"
)

// Weighting selects the weights of the moving average.
type Weighting string

// The weightings that the paper compares.
const (
	Uniform     Weighting = "uniform"
	Linear      Weighting = "linear"
	Exponential Weighting = "exponential"
)

// Method trains the network. Its zero value is the paper's.
type Method struct {
	// Window is the number of commands in the moving average. Zero is 20.
	Window int
	// Weighting is Uniform if empty.
	Weighting Weighting
	// K is the threshold's distance above the mean error, in standard deviations. Nil is 2.
	K *float64
	// Epochs is the maximum number of epochs. Zero is 500.
	Epochs int
}

const (
	// Training stops when maxStalledEpochs epochs have lowered the validation error by less than minGain.
	maxStalledEpochs = 10
	minGain          = 0.02
	// minCommands gives the network at least one example a weight, and minAdaptCommands one scale.
	minCommands      = 800
	minAdaptCommands = 100
	// maxCommands bounds an epoch's time. More are sampled at random.
	maxCommands = 100_000
)

// Train learns from clean prints. With options.From it only scales that model to this printer.
func (m Method) Train(ctx context.Context, runs []recording.Run, options detect.Options) (detect.Model, error) {
	model, err := m.newModel(options.From)
	if err != nil {
		return nil, err
	}
	rows, err := model.measure(runs)
	if err != nil {
		return nil, err
	}
	random := rand.New(rand.NewPCG(options.Seed, 0))
	random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	rows = rows[:min(len(rows), maxCommands)]
	model.Commands = len(rows)
	if options.From != nil {
		err = model.adapt(rows)
	} else {
		epochs := cmp.Or(m.Epochs, 500)
		err = model.fit(ctx, rows, mlp.Settings{
			Sizes: []int{featureCount, 28, 14, 1}, Epochs: epochs, MaxStalledEpochs: maxStalledEpochs, MinGain: minGain, Random: random,
			AfterEpoch: func(done int) { options.Report("training the network", done, epochs) },
		})
		options.Report("training the network", epochs, epochs)
	}
	if err != nil {
		return nil, err
	}
	return model, model.validate()
}

// newModel takes each setting from the method, or else the base model, or else the paper.
func (m Method) newModel(from detect.Model) (*Model, error) {
	model := Model{Window: 20, Weighting: Uniform, K: 2}
	if from != nil {
		base, ok := from.(*Model)
		if !ok {
			return nil, errors.New("c2en can adapt only a c2en model")
		}
		model = *base
	}
	model.Window, model.Weighting = cmp.Or(m.Window, model.Window), cmp.Or(m.Weighting, model.Weighting)
	model.K = *cmp.Or(m.K, &model.K)
	if m.Epochs < 0 {
		return nil, fmt.Errorf("the number of epochs cannot be %d", m.Epochs)
	}
	return &model, model.validateSettings()
}

func requireCommands(rows []row, minCount int) error {
	if len(rows) < minCount {
		return fmt.Errorf("too little training data: %d commands were measured, and c2en needs %d", len(rows), minCount)
	}
	return nil
}

func (m *Model) fit(ctx context.Context, rows []row, settings mlp.Settings) error {
	if err := requireCommands(rows, minCommands); err != nil {
		return err
	}
	if m.fitScales(rows); !(m.Scale > 0) {
		return errors.New("the meter shows no energy while printing")
	}
	examples := make([]mlp.Example, len(rows))
	for i, r := range rows {
		examples[i] = mlp.Example{Inputs: m.standardize(&r.features), Target: float32(r.joules / m.Scale)}
	}
	split := len(rows) * 4 / 5
	network, err := mlp.Train(ctx, examples[:split], examples[split:], settings)
	if err != nil {
		return err
	}
	m.Network = *network
	m.fitThreshold(rows[split:])
	return nil
}

func (m *Model) fitScales(rows []row) {
	column := make([]float64, len(rows))
	for feature := range featureCount {
		for i := range rows {
			column[i] = float64(rows[i].features[feature])
		}
		mean, stdDev := stat.PopMeanStdDev(column, nil)
		m.Mean[feature], m.StdDev[feature] = float32(mean), 1
		if stdDev > 1e-6 {
			m.StdDev[feature] = float32(stdDev)
		}
	}
	m.Scale = stat.PopStdDev(joules(rows), nil)
}

// adapt scales the output so that predicted and measured totals agree, as the paper does for a
// second printer.
func (m *Model) adapt(rows []row) error {
	if err := requireCommands(rows, minAdaptCommands); err != nil {
		return err
	}
	m.Adapted = floats.Sum(joules(rows)) / floats.Sum(m.predictAll(rows))
	if !(m.Adapted > 0) {
		return errors.New("the model cannot be scaled: measured or predicted energy is not positive")
	}
	m.Scale *= m.Adapted
	m.fitThreshold(rows)
	return nil
}

func (m *Model) fitThreshold(rows []row) {
	absoluteErrors := m.predictAll(rows)
	for i, predicted := range absoluteErrors {
		absoluteErrors[i] = math.Abs(predicted - rows[i].joules)
	}
	m.MAE, m.STDE = stat.PopMeanStdDev(absoluteErrors, nil)
}

func (m *Model) predictAll(rows []row) []float64 {
	predictor, predicted := m.Network.Predictor(), make([]float64, len(rows))
	for i := range rows {
		predicted[i] = m.predict(predictor, rows[i].features)
	}
	return predicted
}

func (m *Model) predict(predictor *mlp.Predictor, f features) float64 {
	return float64(predictor.Predict(m.standardize(&f))) * m.Scale
}
