// AVX-512 vector types and helpers shared by the kernels.
#pragma once
#include <immintrin.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

constexpr int LENGTH = 1024;

typedef float F16 __attribute__((vector_size(64), aligned(4)));
typedef int32_t I16 __attribute__((vector_size(64), aligned(4)));
typedef int16_t S32 __attribute__((vector_size(64), aligned(2)));

#define vmin __builtin_elementwise_min
#define vmax __builtin_elementwise_max
#define vabs __builtin_elementwise_abs
#define UNROLL _Pragma("clang loop unroll(full)")
#define ALIGNED __attribute__((aligned(64)))

inline void transpose(F16 (&tile)[16]) {
    const I16 zip = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
    UNROLL for (int round = 0; round < 4; round++) {
        F16 next[16];
        UNROLL for (int k = 0; k < 8; k++) {
            next[2 * k] = _mm512_permutex2var_ps(tile[k], zip, tile[k + 8]);
            next[2 * k + 1] = _mm512_permutex2var_ps(tile[k], zip + 8, tile[k + 8]);
        }
        memcpy(tile, next, sizeof tile);
    }
}
