//go:build !purego

package lstm

//go:noescape
func mulAdd(out, base, x []float32, stride int, matrix []float32)

//go:noescape
func forward(gates, previousCell, cell, cellTanh, hidden []float32)

// backward stays in Go: it has no tanh, and is a small part of a step.
func backward(gates, previousCell, cellTanh, dCell, dHidden []float32) {
	backwardGo(gates, previousCell, cellTanh, dCell, dHidden)
}
