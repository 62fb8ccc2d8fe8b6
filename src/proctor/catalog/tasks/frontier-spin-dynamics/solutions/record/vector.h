// AVX-512 helpers. A Floats usually holds one number for each of the 16 spins.
#pragma once
#include <immintrin.h>
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("clang loop unroll(full)")

// Hides a value's origin from the compiler, which otherwise hoists loads only to spill them, or turns them into shuffles.
#define OPAQUE(value) __asm__ volatile("" : "+r"(value))

typedef float Floats __attribute__((vector_size(64)));
typedef int32_t Ints __attribute__((vector_size(64)));
typedef int16_t Shorts __attribute__((vector_size(64)));  // Q15 fixed point
typedef struct { Floats re, im; } Complex;

static const Ints LANE = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

INLINE Floats splat(float x) { return _mm512_set1_ps(x); }
INLINE Floats absolute(Floats x) { return _mm512_abs_ps(x); }
INLINE Floats inverse(Floats x) { return _mm512_rcp14_ps(x); }
INLINE Floats root(Floats x) { return x * _mm512_rsqrt14_ps(x); }  // for x > 0
INLINE Floats pick(Floats x, Ints index) { return _mm512_permutexvar_ps(index, x); }
INLINE Floats choose(__mmask16 mask, Floats yes, Floats no) { return _mm512_mask_mov_ps(no, mask, yes); }
INLINE Floats keep(__mmask16 mask, Floats x) { return _mm512_maskz_mov_ps(mask, x); }
INLINE __mmask16 less(Floats a, Floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
INLINE Shorts multiply(Shorts a, Shorts b) { return _mm512_mulhrs_epi16(a, b); }

// Reads one lane from memory, where broadcasting is free.
INLINE float lane_of(const Floats *x, int lane) {
  OPAQUE(x);
  return ((const float *)x)[lane];
}

// +1 in the lanes whose index has this bit clear, and -1 in the others.
INLINE Floats signs(int bit) { return __builtin_convertvector(1 - 2 * (LANE >> bit & 1), Floats); }

// The sum of the 16 rows, each times its weight.
INLINE Floats mix(const Floats *rows, Floats weights) {
  Floats sums[2] = {0};
  UNROLL for (int i = 0; i < 16; i++) sums[i & 1] += rows[i] * weights[i];
  return sums[0] + sums[1];
}

// Lane i of the result is the sum over the lanes of rows[i], which are overwritten.
INLINE Floats row_sums(Floats *rows) {
  UNROLL for (int n = 8; n; n /= 2)
    UNROLL for (int i = 0; i < n; i++) {
      Floats a = rows[2 * i], b = rows[2 * i + 1];
      rows[i] = _mm512_permutex2var_ps(a, 2 * LANE, b) + _mm512_permutex2var_ps(a, 2 * LANE + 1, b);
    }
  return rows[0];
}

INLINE Complex times(Complex a, Complex b) { return (Complex){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }

// exp(i angle), to about 1e-4.
INLINE Complex cis(Floats angle) {
  Floats x = _mm512_reduce_ps(angle * 0.15915494f, _MM_FROUND_TO_NEAREST_INT) * 3.14159265f, y = x * x;
  Floats s = x * (0.9996949f + y * (-0.1656700f + y * 0.0075134f));
  Floats c = 0.9999933f + y * (-0.4999125f + y * (0.0414877f - y * 0.0012712f));
  return (Complex){c * c - s * s, 2 * s * c};
}

// Interleaves two vectors of numbers in (-1, 1) as Q15.
INLINE Shorts interleave(Floats even, Floats odd) {
  return _mm512_mask_blend_epi16(0xAAAAAAAA, _mm512_cvtps_epi32(even * 32768.f),
                                 _mm512_slli_epi32(_mm512_cvtps_epi32(odd * 32768.f), 16));
}
