//go:build purego || !(amd64 || arm64)

package lstm

func mulAdd(out, base, x []float32, stride int, matrix []float32) {
	mulAddGo(out, base, x, stride, matrix)
}

func forward(gates, previousCell, cell, cellTanh, hidden []float32) {
	forwardGo(gates, previousCell, cell, cellTanh, hidden)
}

func backward(gates, previousCell, cellTanh, dCell, dHidden []float32) {
	backwardGo(gates, previousCell, cellTanh, dCell, dHidden)
}
