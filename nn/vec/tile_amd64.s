//go:build !purego

#include "textflag.h"

// Y0 to Y11 hold the tile, two registers a row. Y12 and Y13 hold a row of b.
#define MULTIPLY(element, spread, left, right) \
	VBROADCASTSS element, spread; \
	VFMADD231PS  spread, Y12, left; \
	VFMADD231PS  spread, Y13, right

#define CLEAR(left, right) \
	VXORPS left, left, left; \
	VXORPS right, right, right

#define STORE(left, right) \
	VADDPS  (DI), left, left; \
	VADDPS  32(DI), right, right; \
	VMOVUPS left, (DI); \
	VMOVUPS right, 32(DI); \
	LEAQ    (DI)(R8*4), DI

TEXT ·addTileVector(SB), NOSPLIT, $0-64
	MOVQ c+0(FP), DI
	MOVQ cRow+8(FP), R8
	MOVQ a+16(FP), SI
	MOVQ aRow+24(FP), R9
	MOVQ aStep+32(FP), R10
	MOVQ b+40(FP), BX
	MOVQ bStep+48(FP), R11
	MOVQ depth+56(FP), CX
	LEAQ (R9)(R9*2), R12
	LEAQ (R9)(R9*4), R13
	CLEAR(Y0, Y1)
	CLEAR(Y2, Y3)
	CLEAR(Y4, Y5)
	CLEAR(Y6, Y7)
	CLEAR(Y8, Y9)
	CLEAR(Y10, Y11)

	PCALIGN $32

step:
	VMOVUPS (BX), Y12
	VMOVUPS 32(BX), Y13
	MULTIPLY((SI), Y14, Y0, Y1)
	MULTIPLY((SI)(R9*4), Y15, Y2, Y3)
	MULTIPLY((SI)(R9*8), Y14, Y4, Y5)
	MULTIPLY((SI)(R12*4), Y15, Y6, Y7)
	LEAQ (SI)(R9*8), AX
	MULTIPLY((AX)(R9*8), Y14, Y8, Y9)
	MULTIPLY((SI)(R13*4), Y15, Y10, Y11)
	LEAQ (SI)(R10*4), SI
	LEAQ (BX)(R11*4), BX
	DECQ CX
	JNZ  step

	STORE(Y0, Y1)
	STORE(Y2, Y3)
	STORE(Y4, Y5)
	STORE(Y6, Y7)
	STORE(Y8, Y9)
	STORE(Y10, Y11)
	VZEROUPPER
	RET
