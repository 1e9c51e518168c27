//go:build !purego

#include "textflag.h"
#include "constants.h"

// func mulAdd(out, base, x []float32, stride int, matrix []float32)
// V0 to V7 hold the sums of 32 columns.
TEXT ·mulAdd(SB), NOSPLIT, $0-104
	MOVD out_base+0(FP), R0
	MOVD out_len+8(FP), R1
	MOVD base_base+24(FP), R2
	MOVD stride+72(FP), R3
	MOVD matrix_base+80(FP), R4
	MOVD matrix_len+88(FP), R5
	ADD  R5<<2, R4, R5
	ADD  R1<<2, R0, R6

columns:
	VLD1.P 64(R2), [V0.S4, V1.S4, V2.S4, V3.S4]
	VLD1.P 64(R2), [V4.S4, V5.S4, V6.S4, V7.S4]
	MOVD   x_base+48(FP), R7
	MOVD   R4, R8

rows:
	VLD1R (R7), [V16.S4]
	ADD   $64, R8, R9
	VLD1  (R8), [V8.S4, V9.S4, V10.S4, V11.S4]
	VLD1  (R9), [V12.S4, V13.S4, V14.S4, V15.S4]
	VFMLA V8.S4, V16.S4, V0.S4
	VFMLA V9.S4, V16.S4, V1.S4
	VFMLA V10.S4, V16.S4, V2.S4
	VFMLA V11.S4, V16.S4, V3.S4
	VFMLA V12.S4, V16.S4, V4.S4
	VFMLA V13.S4, V16.S4, V5.S4
	VFMLA V14.S4, V16.S4, V6.S4
	VFMLA V15.S4, V16.S4, V7.S4
	ADD   R3<<2, R7
	ADD   R1<<2, R8
	CMP   R5, R8
	BLO   rows

	VST1.P [V0.S4, V1.S4, V2.S4, V3.S4], 64(R0)
	VST1.P [V4.S4, V5.S4, V6.S4, V7.S4], 64(R0)
	ADD    $128, R4
	CMP    R6, R0
	BLO    columns
	RET

// Go's assembler lacks these vector instructions. Each sets register d from a and b, given by number.
#define VECTOR(opcode, a, b, d) WORD $(opcode | b<<16 | a<<5 | d)
#define PLUS(a, b, d)    VECTOR(0x4e20d400, a, b, d)
#define TIMES(a, b, d)   VECTOR(0x6e20dc00, a, b, d)
#define OVER(a, b, d)    VECTOR(0x6e20fc00, a, b, d)
#define LESSER(a, b, d)  VECTOR(0x4ea0f400, a, b, d)
#define GREATER(a, b, d) VECTOR(0x4e20f400, a, b, d)

// HORNER multiplies a sum by the square in V5, and adds a term.
#define HORNER(sum, term, d) TIMES(sum, 5, d); PLUS(d, term, d)

// TANH takes its constants from V16 to V26, and clobbers V5 to V7.
#define TANH(x) \
	LESSER(x, 16, x); GREATER(x, 17, x); TIMES(x, x, 5); \
	PLUS(5, 22, 6); HORNER(6, 21, 6); HORNER(6, 20, 6); HORNER(6, 19, 6); \
	HORNER(26, 25, 7); HORNER(7, 24, 7); HORNER(7, 23, 7); HORNER(7, 19, 7); \
	TIMES(x, 6, x); OVER(x, 7, x)

#define SIGMOID(x) TIMES(x, 18, x); TANH(x); TIMES(x, 18, x); PLUS(x, 18, x)

// func forward(gates, previousCell, cell, cellTanh, hidden []float32)
TEXT ·forward(SB), NOSPLIT, $0-120
	MOVD    gates_base+0(FP), R0
	MOVD    previousCell_base+24(FP), R4
	MOVD    cell_base+48(FP), R5
	MOVD    cellTanh_base+72(FP), R6
	MOVD    hidden_base+96(FP), R7
	MOVD    hidden_len+104(FP), R8
	ADD     R8<<2, R0, R1
	ADD     R8<<2, R1, R2
	ADD     R8<<2, R2, R3
	MOVD    $constants<>(SB), R9
	VLD4R.P 16(R9), [V16.S4, V17.S4, V18.S4, V19.S4]
	VLD4R.P 16(R9), [V20.S4, V21.S4, V22.S4, V23.S4]
	VLD4R   (R9), [V24.S4, V25.S4, V26.S4, V27.S4]

units:
	VLD1   (R0), [V0.S4]
	VLD1   (R1), [V1.S4]
	VLD1   (R2), [V2.S4]
	VLD1   (R3), [V3.S4]
	VLD1.P 16(R4), [V4.S4]
	SIGMOID(0)
	SIGMOID(1)
	TANH(2)
	SIGMOID(3)
	VST1.P [V0.S4], 16(R0)
	VST1.P [V1.S4], 16(R1)
	VST1.P [V2.S4], 16(R2)
	VST1.P [V3.S4], 16(R3)
	TIMES(1, 4, 4)
	VFMLA  V0.S4, V2.S4, V4.S4
	VST1.P [V4.S4], 16(R5)
	TANH(4)
	VST1.P [V4.S4], 16(R6)
	TIMES(3, 4, 4)
	VST1.P [V4.S4], 16(R7)
	SUBS   $4, R8
	BNE    units
	RET
