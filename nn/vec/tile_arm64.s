//go:build !purego

#include "textflag.h"

// V0 to V23 hold the tile, four registers a row. V24 to V27 hold a row of b.
#define MULTIPLY(spread, p, q, r, s) \
	VLD1R (R8), [spread.S4]; \
	ADD   R3<<2, R8; \
	VFMLA V24.S4, spread.S4, p.S4; \
	VFMLA V25.S4, spread.S4, q.S4; \
	VFMLA V26.S4, spread.S4, r.S4; \
	VFMLA V27.S4, spread.S4, s.S4

#define LOAD(p, q, r, s) \
	VLD1 (R8), [p.S4, q.S4, r.S4, s.S4]; \
	ADD  R1<<2, R8

#define STORE(p, q, r, s) \
	VST1 [p.S4, q.S4, r.S4, s.S4], (R0); \
	ADD  R1<<2, R0

TEXT ·addTileVector(SB), NOSPLIT, $0-64
	MOVD c+0(FP), R0
	MOVD cRow+8(FP), R1
	MOVD a+16(FP), R2
	MOVD aRow+24(FP), R3
	MOVD aStep+32(FP), R4
	MOVD b+40(FP), R5
	MOVD bStep+48(FP), R6
	MOVD depth+56(FP), R7
	MOVD R0, R8
	LOAD(V0, V1, V2, V3)
	LOAD(V4, V5, V6, V7)
	LOAD(V8, V9, V10, V11)
	LOAD(V12, V13, V14, V15)
	LOAD(V16, V17, V18, V19)
	LOAD(V20, V21, V22, V23)

step:
	VLD1 (R5), [V24.S4, V25.S4, V26.S4, V27.S4]
	MOVD R2, R8
	MULTIPLY(V28, V0, V1, V2, V3)
	MULTIPLY(V29, V4, V5, V6, V7)
	MULTIPLY(V30, V8, V9, V10, V11)
	MULTIPLY(V28, V12, V13, V14, V15)
	MULTIPLY(V29, V16, V17, V18, V19)
	MULTIPLY(V30, V20, V21, V22, V23)
	ADD  R4<<2, R2
	ADD  R6<<2, R5
	SUBS $1, R7
	BNE  step

	STORE(V0, V1, V2, V3)
	STORE(V4, V5, V6, V7)
	STORE(V8, V9, V10, V11)
	STORE(V12, V13, V14, V15)
	STORE(V16, V17, V18, V19)
	STORE(V20, V21, V22, V23)
	RET
