package lstm

// tanhLimit is where the approximation of tanh reaches 1.
const tanhLimit = 6.29

// tanh is Lambert's continued fraction, cut after nine terms. It is within 1e-5 of the true value,
// and needs nothing that vector units lack.
func tanh(x float32) float32 {
	if x > tanhLimit {
		x = tanhLimit
	} else if x < -tanhLimit {
		x = -tanhLimit
	}
	s := x * x
	return x * (34459425 + s*(4729725+s*(135135+s*(990+s)))) / (34459425 + s*(16216200+s*(945945+s*(13860+s*45))))
}

func sigmoid(x float32) float32 { return 0.5 + 0.5*tanh(0.5*x) }

// mulAddGo sets out to base plus the sum of x[i*stride] times row i of the matrix, for all its rows.
// A row is as long as out, which is a multiple of UnitStep.
func mulAddGo(out, base, x []float32, stride int, matrix []float32) {
	n := len(out)
	for column := 0; column < n; column += 8 {
		b := base[column:][:8]
		s0, s1, s2, s3, s4, s5, s6, s7 := b[0], b[1], b[2], b[3], b[4], b[5], b[6], b[7]
		for at, i := column, 0; at < len(matrix); at, i = at+n, i+stride {
			row, v := matrix[at:at+8], x[i]
			s0, s1, s2, s3 = s0+v*row[0], s1+v*row[1], s2+v*row[2], s3+v*row[3]
			s4, s5, s6, s7 = s4+v*row[4], s5+v*row[5], s6+v*row[6], s7+v*row[7]
		}
		*(*[8]float32)(out[column:]) = [8]float32{s0, s1, s2, s3, s4, s5, s6, s7}
	}
}

// forwardGo does one step of the cells. It replaces the sums of the input, forget, candidate and
// output gates by their activations, and fills in the cell, its tanh and the hidden state.
func forwardGo(gates, previousCell, cell, cellTanh, hidden []float32) {
	n := len(hidden)
	for u := range n {
		in, forget, candidate, out := sigmoid(gates[u]), sigmoid(gates[n+u]), tanh(gates[2*n+u]), sigmoid(gates[3*n+u])
		gates[u], gates[n+u], gates[2*n+u], gates[3*n+u] = in, forget, candidate, out
		cell[u] = forget*previousCell[u] + in*candidate
		cellTanh[u] = tanh(cell[u])
		hidden[u] = out * cellTanh[u]
	}
}

// backwardGo backpropagates one step. It replaces the gates' activations by the gradients of their
// sums, and the gradient of the cell by that of the previous cell.
func backwardGo(gates, previousCell, cellTanh, dCell, dHidden []float32) {
	n := len(dHidden)
	for u := range n {
		in, forget, candidate, out := gates[u], gates[n+u], gates[2*n+u], gates[3*n+u]
		d := dCell[u] + dHidden[u]*out*(1-cellTanh[u]*cellTanh[u])
		gates[u] = d * candidate * in * (1 - in)
		gates[n+u] = d * previousCell[u] * forget * (1 - forget)
		gates[2*n+u] = d * in * (1 - candidate*candidate)
		gates[3*n+u] = dHidden[u] * cellTanh[u] * out * (1 - out)
		dCell[u] = d * forget
	}
}
