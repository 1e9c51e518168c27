//go:build !purego

package lstm

import "golang.org/x/sys/cpu"

var useAVX2, useAVX512 = cpu.X86.HasAVX2 && cpu.X86.HasFMA, cpu.X86.HasAVX512F

// wideStep is the number of columns that mulAddAVX512 takes at once. Rows of gates are multiples of it.
const wideStep = 128

//go:noescape
func mulAddAVX512(out, base, x []float32, stride int, matrix []float32)

//go:noescape
func mulAddAVX2(out, base, x []float32, stride int, matrix []float32)

//go:noescape
func forwardAVX2(gates, previousCell, cell, cellTanh, hidden []float32)

//go:noescape
func backwardAVX2(gates, previousCell, cellTanh, dCell, dHidden []float32)

func mulAdd(out, base, x []float32, stride int, matrix []float32) {
	switch {
	case useAVX512 && len(out)%wideStep == 0:
		mulAddAVX512(out, base, x, stride, matrix)
	case useAVX2:
		mulAddAVX2(out, base, x, stride, matrix)
	default:
		mulAddGo(out, base, x, stride, matrix)
	}
}

func forward(gates, previousCell, cell, cellTanh, hidden []float32) {
	if useAVX2 {
		forwardAVX2(gates, previousCell, cell, cellTanh, hidden)
	} else {
		forwardGo(gates, previousCell, cell, cellTanh, hidden)
	}
}

func backward(gates, previousCell, cellTanh, dCell, dHidden []float32) {
	if useAVX2 {
		backwardAVX2(gates, previousCell, cellTanh, dCell, dHidden)
	} else {
		backwardGo(gates, previousCell, cellTanh, dCell, dHidden)
	}
}
