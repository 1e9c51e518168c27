// The limits of tanh, a half, the terms of its numerator and denominator, and one.
DATA constants<>+0(SB)/4, $6.29
DATA constants<>+4(SB)/4, $-6.29
DATA constants<>+8(SB)/4, $0.5
DATA constants<>+12(SB)/4, $34459425.0
DATA constants<>+16(SB)/4, $4729725.0
DATA constants<>+20(SB)/4, $135135.0
DATA constants<>+24(SB)/4, $990.0
DATA constants<>+28(SB)/4, $16216200.0
DATA constants<>+32(SB)/4, $945945.0
DATA constants<>+36(SB)/4, $13860.0
DATA constants<>+40(SB)/4, $45.0
DATA constants<>+44(SB)/4, $1.0
GLOBL constants<>(SB), RODATA|NOPTR, $48
