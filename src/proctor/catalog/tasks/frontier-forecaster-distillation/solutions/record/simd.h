// AVX-512 helpers. A vector holds one feature of 16 different windows.
#pragma once
#include <immintrin.h>
#include <stdint.h>
#include <string.h>

using V = __m512;
using I = __m512i;
#define INLINE static inline __attribute__((always_inline))
#define FOR(i, n) for (int i = 0; i < (n); i++)
#define UNROLL(i, n) _Pragma("unroll") FOR(i, n)

INLINE V splat(float x) { return _mm512_set1_ps(x); }
INLINE V vmax(V a, V b) { return _mm512_max_ps(a, b); }

// Rounds a and b to bfloat16 and pairs them in each 32-bit lane.
INLINE I pair(V a, V b) {
  const I order = _mm512_set_epi16(31, 15, 30, 14, 29, 13, 28, 12, 27, 11, 26, 10, 25, 9, 24, 8,
                                   23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
  return _mm512_permutexvar_epi16(order, (I)_mm512_cvtne2ps_pbh(b, a));
}

INLINE V dot2(V sum, I a, I b) { return _mm512_dpbf16_ps(sum, (__m512bh)a, (__m512bh)b); }

INLINE V vexp(V x) {
  x = vmax(x * 1.44269504f, splat(-40));
  V f = _mm512_reduce_ps(x, 9);
  return _mm512_scalef_ps(0.99992522f + f * (0.69583354f + f * (0.22606716f + f * 0.07802452f)), x);
}

INLINE void softmax(V* s, int n) {
  V top = s[0], sum = {};
  FOR(j, n) top = vmax(top, s[j]);
  FOR(j, n) sum += s[j] = vexp(s[j] - top);
  sum = _mm512_rcp14_ps(sum);
  FOR(j, n) s[j] *= sum;
}

// Transposes 16 x 16 words.
INLINE void transpose(I* r) {
  const I low = _mm512_set_epi32(23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
  const I high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
  UNROLL(stage, 4) {
    I t[16];
    UNROLL(i, 8) {
      t[2 * i] = _mm512_permutex2var_epi32(r[i], low, r[i + 8]);
      t[2 * i + 1] = _mm512_permutex2var_epi32(r[i], high, r[i + 8]);
    }
    UNROLL(i, 16) r[i] = t[i];
  }
}

// A strided matrix of vectors.
struct View {
  V* data;
  long row, col;
  V& operator()(int i, int j) const { return data[i * row + j * col]; }
  View from(int i, int j) const { return {&(*this)(i, j), row, col}; }
  View t() const { return {data, col, row}; }
};

template <int M, int N, bool Add>
INLINE void lane_tile(View c, View a, View b, int depth) {
  V sum[M][N] = {};
  FOR(k, depth) UNROLL(i, M) UNROLL(j, N) sum[i][j] += a(i, k) * b(k, j);
  UNROLL(i, M) UNROLL(j, N) c(i, j) = Add ? c(i, j) + sum[i][j] : sum[i][j];
}

template <int M, bool Add>
INLINE void lane_rows(View c, View a, View b, int n, int depth) {
  int j = 0;
  for (; j + 4 <= n && j + 5 != n; j += 4) lane_tile<M, 4, Add>(c.from(0, j), a, b.from(0, j), depth);
  if (j < n) lane_tile<M, 5, Add>(c.from(0, j), a, b.from(0, j), depth);
}

// c = a b in each lane. m and n are multiples of 4, or one more.
template <bool Add = false>
INLINE void lane_matmul(View c, View a, View b, int m, int n, int depth) {
  int i = 0;
  for (; i + 4 <= m && i + 5 != m; i += 4) lane_rows<4, Add>(c.from(i, 0), a.from(i, 0), b, n, depth);
  if (i < m) lane_rows<5, Add>(c.from(i, 0), a.from(i, 0), b, n, depth);
}
