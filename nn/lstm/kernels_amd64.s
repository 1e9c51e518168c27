//go:build !purego

#include "textflag.h"
#include "constants.h"

// Each function does what its namesake in kernels.go does.

// ROW adds the value at SI times 32 columns of the row at DX to four sums, and moves to the next row.
#define ROW(a, b, c, d) \
	VBROADCASTSS (SI), Y8      \
	VFMADD231PS  (DX), Y8, a   \
	VFMADD231PS  32(DX), Y8, b \
	VFMADD231PS  64(DX), Y8, c \
	VFMADD231PS  96(DX), Y8, d \
	ADDQ         R9, SI        \
	ADDQ         R8, DX

// func mulAddAVX2(out, base, x []float32, stride int, matrix []float32)
TEXT ·mulAddAVX2(SB), NOSPLIT, $0-104
	MOVQ out_base+0(FP), DI
	MOVQ out_len+8(FP), R8
	MOVQ base_base+24(FP), BX
	MOVQ stride+72(FP), R9
	MOVQ matrix_base+80(FP), R10
	MOVQ matrix_len+88(FP), R11
	SHLQ $2, R8
	SHLQ $2, R9
	LEAQ (R10)(R11*4), R11
	XORQ AX, AX

columns:
	// Even and odd rows have their own sums, so that eight additions are under way at once.
	VMOVUPS (BX)(AX*1), Y0
	VMOVUPS 32(BX)(AX*1), Y1
	VMOVUPS 64(BX)(AX*1), Y2
	VMOVUPS 96(BX)(AX*1), Y3
	VXORPS  Y4, Y4, Y4
	VXORPS  Y5, Y5, Y5
	VXORPS  Y6, Y6, Y6
	VXORPS  Y7, Y7, Y7
	MOVQ    x_base+48(FP), SI
	LEAQ    (R10)(AX*1), DX
	PCALIGN $32

rows:
	ROW(Y0, Y1, Y2, Y3)
	CMPQ DX, R11
	JAE  store
	ROW(Y4, Y5, Y6, Y7)
	CMPQ DX, R11
	JB   rows

store:
	VADDPS  Y4, Y0, Y0
	VADDPS  Y5, Y1, Y1
	VADDPS  Y6, Y2, Y2
	VADDPS  Y7, Y3, Y3
	VMOVUPS Y0, (DI)(AX*1)
	VMOVUPS Y1, 32(DI)(AX*1)
	VMOVUPS Y2, 64(DI)(AX*1)
	VMOVUPS Y3, 96(DI)(AX*1)
	ADDQ    $128, AX
	CMPQ    AX, R8
	JB      columns
	VZEROUPPER
	RET

// func mulAddAVX512(out, base, x []float32, stride int, matrix []float32)
TEXT ·mulAddAVX512(SB), NOSPLIT, $0-104
	MOVQ out_base+0(FP), DI
	MOVQ out_len+8(FP), R8
	MOVQ base_base+24(FP), BX
	MOVQ stride+72(FP), R9
	MOVQ matrix_base+80(FP), R10
	MOVQ matrix_len+88(FP), R11
	SHLQ $2, R8
	SHLQ $2, R9
	LEAQ (R10)(R11*4), R11
	XORQ AX, AX

columns:
	VMOVUPS (BX)(AX*1), Z0
	VMOVUPS 64(BX)(AX*1), Z1
	VMOVUPS 128(BX)(AX*1), Z2
	VMOVUPS 192(BX)(AX*1), Z3
	VMOVUPS 256(BX)(AX*1), Z4
	VMOVUPS 320(BX)(AX*1), Z5
	VMOVUPS 384(BX)(AX*1), Z6
	VMOVUPS 448(BX)(AX*1), Z7
	MOVQ    x_base+48(FP), SI
	LEAQ    (R10)(AX*1), DX
	PCALIGN $32

rows:
	VBROADCASTSS (SI), Z8
	VFMADD231PS  (DX), Z8, Z0
	VFMADD231PS  64(DX), Z8, Z1
	VFMADD231PS  128(DX), Z8, Z2
	VFMADD231PS  192(DX), Z8, Z3
	VFMADD231PS  256(DX), Z8, Z4
	VFMADD231PS  320(DX), Z8, Z5
	VFMADD231PS  384(DX), Z8, Z6
	VFMADD231PS  448(DX), Z8, Z7
	ADDQ         R9, SI
	ADDQ         R8, DX
	CMPQ         DX, R11
	JB           rows

	VMOVUPS Z0, (DI)(AX*1)
	VMOVUPS Z1, 64(DI)(AX*1)
	VMOVUPS Z2, 128(DI)(AX*1)
	VMOVUPS Z3, 192(DI)(AX*1)
	VMOVUPS Z4, 256(DI)(AX*1)
	VMOVUPS Z5, 320(DI)(AX*1)
	VMOVUPS Z6, 384(DI)(AX*1)
	VMOVUPS Z7, 448(DI)(AX*1)
	ADDQ    $512, AX
	CMPQ    AX, R8
	JB      columns
	VZEROUPPER
	RET

// TANH takes its constants from Y5 to Y15, and clobbers Y2 to Y4.
#define TANH(x) \
	VMINPS      Y5, x, x    \
	VMAXPS      Y6, x, x    \
	VMULPS      x, x, Y2    \
	VADDPS      Y11, Y2, Y3 \
	VMOVAPS     Y15, Y4     \
	VFMADD213PS Y14, Y2, Y4 \
	VFMADD213PS Y10, Y2, Y3 \
	VFMADD213PS Y13, Y2, Y4 \
	VFMADD213PS Y9, Y2, Y3  \
	VFMADD213PS Y12, Y2, Y4 \
	VFMADD213PS Y8, Y2, Y3  \
	VFMADD213PS Y8, Y2, Y4  \
	VMULPS      Y3, x, x    \
	VDIVPS      Y4, x, x

#define SIGMOID(gate, x) \
	VMULPS      gate, Y7, x \
	TANH(x)                 \
	VFMADD213PS Y7, Y7, x   \
	VMOVUPS     x, gate

// func forwardAVX2(gates, previousCell, cell, cellTanh, hidden []float32)
TEXT ·forwardAVX2(SB), NOSPLIT, $0-120
	MOVQ         gates_base+0(FP), R8
	MOVQ         previousCell_base+24(FP), SI
	MOVQ         cell_base+48(FP), BX
	MOVQ         cellTanh_base+72(FP), DX
	MOVQ         hidden_base+96(FP), DI
	MOVQ         hidden_len+104(FP), CX
	LEAQ         (R8)(CX*4), R9
	LEAQ         (R9)(CX*4), R10
	LEAQ         (R10)(CX*4), R11
	VBROADCASTSS constants<>+0(SB), Y5
	VBROADCASTSS constants<>+4(SB), Y6
	VBROADCASTSS constants<>+8(SB), Y7
	VBROADCASTSS constants<>+12(SB), Y8
	VBROADCASTSS constants<>+16(SB), Y9
	VBROADCASTSS constants<>+20(SB), Y10
	VBROADCASTSS constants<>+24(SB), Y11
	VBROADCASTSS constants<>+28(SB), Y12
	VBROADCASTSS constants<>+32(SB), Y13
	VBROADCASTSS constants<>+36(SB), Y14
	VBROADCASTSS constants<>+40(SB), Y15
	XORQ         AX, AX

cells:
	SIGMOID((R8)(AX*4), Y0)
	VMOVUPS     (R10)(AX*4), Y1
	TANH(Y1)
	VMOVUPS     Y1, (R10)(AX*4)
	VMULPS      Y1, Y0, Y0
	SIGMOID((R9)(AX*4), Y1)
	VFMADD231PS (SI)(AX*4), Y1, Y0
	VMOVUPS     Y0, (BX)(AX*4)
	ADDQ        $8, AX
	CMPQ        AX, CX
	JB          cells

	// In a loop of its own, the second tanh does not wait for the first.
	XORQ AX, AX

outputs:
	SIGMOID((R11)(AX*4), Y1)
	VMOVUPS (BX)(AX*4), Y0
	TANH(Y0)
	VMOVUPS Y0, (DX)(AX*4)
	VMULPS  Y1, Y0, Y0
	VMOVUPS Y0, (DI)(AX*4)
	ADDQ    $8, AX
	CMPQ    AX, CX
	JB      outputs
	VZEROUPPER
	RET

// GATE stores a·b·x·(1-x), the gradient of a sigmoid's sum, and clobbers Y8.
#define GATE(gate, x, a, b) \
	VMOVAPS      x, Y8     \
	VFNMADD231PS x, x, Y8  \
	VMULPS       a, Y8, Y8 \
	VMULPS       b, Y8, Y8 \
	VMOVUPS      Y8, gate

// func backwardAVX2(gates, previousCell, cellTanh, dCell, dHidden []float32)
TEXT ·backwardAVX2(SB), NOSPLIT, $0-120
	MOVQ         gates_base+0(FP), R8
	MOVQ         previousCell_base+24(FP), SI
	MOVQ         cellTanh_base+48(FP), DX
	MOVQ         dCell_base+72(FP), BX
	MOVQ         dHidden_base+96(FP), DI
	MOVQ         dHidden_len+104(FP), CX
	LEAQ         (R8)(CX*4), R9
	LEAQ         (R9)(CX*4), R10
	LEAQ         (R10)(CX*4), R11
	VBROADCASTSS constants<>+44(SB), Y15
	XORQ         AX, AX

units:
	VMOVUPS (R8)(AX*4), Y0
	VMOVUPS (R9)(AX*4), Y1
	VMOVUPS (R10)(AX*4), Y2
	VMOVUPS (R11)(AX*4), Y3
	VMOVUPS (DX)(AX*4), Y4
	VMOVUPS (DI)(AX*4), Y5

	// Y6 is the gradient of the cell.
	VMOVAPS      Y15, Y6
	VFNMADD231PS Y4, Y4, Y6
	VMULPS       Y3, Y6, Y6
	VFMADD213PS  (BX)(AX*4), Y5, Y6

	GATE((R8)(AX*4), Y0, Y2, Y6)
	GATE((R9)(AX*4), Y1, (SI)(AX*4), Y6)
	GATE((R11)(AX*4), Y3, Y4, Y5)
	VFNMADD213PS Y15, Y2, Y2
	VMULPS       Y0, Y2, Y2
	VMULPS       Y6, Y2, Y2
	VMOVUPS      Y2, (R10)(AX*4)
	VMULPS       Y1, Y6, Y6
	VMOVUPS      Y6, (BX)(AX*4)
	ADDQ         $8, AX
	CMPQ         AX, CX
	JB           units
	VZEROUPPER
	RET
