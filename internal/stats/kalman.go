package stats

// KalmanFilter estimates states that follow independent random walks from scalar observations.
// A state with no process noise is a regression coefficient.
type KalmanFilter struct {
	Mean []float64
	// Covariance is the lower triangle, row by row.
	Covariance []float64
}

// NewKalmanFilter returns a filter whose states are independent, with these means and standard deviations.
func NewKalmanFilter(means, deviations []float64) KalmanFilter {
	filter := KalmanFilter{Mean: append([]float64{}, means...), Covariance: make([]float64, len(means)*(len(means)+1)/2)}
	for index, deviation := range deviations {
		filter.Diffuse(index, deviation*deviation)
	}
	return filter
}

// Diffuse adds process noise of this variance to one state.
func (f *KalmanFilter) Diffuse(index int, variance float64) {
	f.Covariance[index*(index+3)/2] += variance
}

// Variance returns the variance of one state.
func (f *KalmanFilter) Variance(index int) float64 { return f.Covariance[index*(index+3)/2] }

// Predict returns the expected observation for a row of regressors.
func (f *KalmanFilter) Predict(row []float64) (prediction float64) {
	for index, mean := range f.Mean {
		prediction += mean * row[index]
	}
	return prediction
}

// PredictionVariance returns the variance of Predict that the states' errors cause.
func (f *KalmanFilter) PredictionVariance(row []float64) (variance float64) {
	for i := range f.Mean {
		for j := range i {
			variance += 2 * row[i] * row[j] * f.Covariance[i*(i+1)/2+j]
		}
		variance += row[i] * row[i] * f.Variance(i)
	}
	return max(variance, 0)
}

// Update takes an observation of row·state with noise of this variance, which must be positive.
// An innovation beyond huberLimit standard deviations is weighted down, so that an outlier or a
// fault moves the states by a bounded amount.
func (f *KalmanFilter) Update(row []float64, observation, noiseVariance float64) {
	const huberLimit, stackStates = 3, 32
	var buffer [stackStates]float64
	gain := append(buffer[:0], make([]float64, len(f.Mean))...)
	for i, offset := 0, 0; i < len(gain); i, offset = i+1, offset+i+1 {
		sum, regressor := 0.0, row[i]
		for j, covariance := range f.Covariance[offset : offset+i] {
			sum += covariance * row[j]
			gain[j] += covariance * regressor
		}
		gain[i] += sum + f.Covariance[offset+i]*regressor
	}
	variance := noiseVariance
	for i := range gain {
		variance += gain[i] * row[i]
	}
	innovation := observation - f.Predict(row)
	variance = max(variance, noiseVariance, innovation*innovation/(huberLimit*huberLimit))
	for i, offset := 0, 0; i < len(gain); i, offset = i+1, offset+i+1 {
		scaled := gain[i] / variance
		f.Mean[i] += scaled * innovation
		covariances := f.Covariance[offset : offset+i+1]
		for j := range covariances {
			covariances[j] -= scaled * gain[j]
		}
	}
}
