// Package vec multiplies small float32 matrices with the CPU's vector instructions: AVX2 and FMA on
// amd64, NEON on arm64, and plain Go elsewhere or with the purego build tag.
package vec

// The kernel works on tiles of this size.
const (
	tileRows = 6
	tileCols = 16
)

// Matrix is stored by rows, and padded with zeros to whole tiles.
type Matrix struct {
	rows, cols, stride int
	data               []float32
}

// NewMatrix returns a matrix of zeros.
func NewMatrix(rows, cols int) *Matrix {
	stride := roundUp(roundUp(cols, tileRows), tileCols)
	return &Matrix{rows, cols, stride, make([]float32, roundUp(rows, tileRows)*stride)}
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

// Row returns one row, which shares the matrix's memory.
func (m *Matrix) Row(i int) []float32 {
	start := i * m.stride
	return m.data[start : start+m.cols : start+m.cols]
}

// Zero sets every element to 0.
func (m *Matrix) Zero() { clear(m.data) }

// Mul sets m to a·b. It panics unless the sizes agree.
func (m *Matrix) Mul(a, b *Matrix) {
	if m.rows != a.rows || a.cols != b.rows || m.cols != b.cols {
		panic("vec: dimension mismatch")
	}
	m.Zero()
	for i := 0; i < m.rows && a.cols > 0; i += tileRows {
		for j := 0; j < m.cols; j += tileCols {
			addTile(m.data[i*m.stride+j:], m.stride, a.data[i*a.stride:], a.stride, 1, b.data[j:], b.stride, a.cols)
		}
	}
}

// AddGram adds aᵀ·a to m's upper triangle; what lies below it is left undefined. It panics unless m
// is square and as wide as a.
func (m *Matrix) AddGram(a *Matrix) {
	if m.rows != a.cols || m.cols != a.cols {
		panic("vec: dimension mismatch")
	}
	for j := 0; j < m.cols && a.rows > 0; j += tileCols {
		for i := 0; i < min(j+tileCols, m.rows); i += tileRows {
			addTile(m.data[i*m.stride+j:], m.stride, a.data[i:], 1, a.stride, a.data[j:], a.stride, a.rows)
		}
	}
}

// addTileGo adds a[i*aRow+k*aStep] * b[k*bStep+j], for each k below depth, to c[i*cRow+j].
func addTileGo(c []float32, cRow int, a []float32, aRow, aStep int, b []float32, bStep, depth int) {
	for i := range tileRows {
		for j := 0; j < tileCols; j += 8 {
			var s0, s1, s2, s3, s4, s5, s6, s7 float32
			for k := range depth {
				x, y := a[i*aRow+k*aStep], (*[8]float32)(b[k*bStep+j:])
				s0, s1, s2, s3 = s0+x*y[0], s1+x*y[1], s2+x*y[2], s3+x*y[3]
				s4, s5, s6, s7 = s4+x*y[4], s5+x*y[5], s6+x*y[6], s7+x*y[7]
			}
			for n, sum := range [8]float32{s0, s1, s2, s3, s4, s5, s6, s7} {
				c[i*cRow+j+n] += sum
			}
		}
	}
}
