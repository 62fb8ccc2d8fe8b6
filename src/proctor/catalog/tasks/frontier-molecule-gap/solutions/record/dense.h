// AVX-512 helpers and a dense layer that multiplies in bfloat16 (or float32 for inference).
#pragma once
#include <immintrin.h>
#include <sys/mman.h>
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#define FOR(i, n) for (int i = 0; i < (n); i++)
#define LANES(c, n) for (int c = 0; c < (n); c += 16)
#define UNROLL _Pragma("clang loop unroll(full)")
typedef float vec __attribute__((vector_size(64), aligned(4), may_alias));
typedef uint32_t pair16;  // two bfloat16 values

inline vec& at(const float* p) { return *(vec*)p; }
inline vec splat(float x) { return _mm512_set1_ps(x); }
inline float hsum(vec x) { return _mm512_reduce_add_ps(x); }
inline vec vexp(vec x) {
  vec t = _mm512_min_ps(_mm512_max_ps(x * 1.442695041f, splat(-60)), splat(60));
  vec n = _mm512_roundscale_ps(t, 0), f = t - n;
  return _mm512_scalef_ps(1.f + f * (.6931210f + f * (.2402235f + f * (.0559220f + f * .0096664f))), n);
}
inline vec sigmoid(vec x) { return _mm512_rcp14_ps(1.f + vexp(-x)); }

struct Mat {
  float* p;
  int rows, ld;
  float* operator[](int r) const { return p + r * ld; }
  void clear() const { memset(p, 0, 4L * rows * ld); }
};

inline float* huge_pages(size_t bytes) {
  void* p = aligned_alloc(2 << 20, bytes);
  madvise(p, bytes, MADV_HUGEPAGE);
  return (float*)p;
}

// Bump allocator; rows are padded with zeros to a multiple of 16.
struct Arena {
  float* base = huge_pages(64 << 20);
  size_t top = 0;
  float* take(size_t n) { top += n; return base + top - n; }
  Mat mat(int rows, int cols) {
    int padded = (rows + 15) & ~15;
    Mat m{take(padded * cols), padded, cols};
    memset(m[rows], 0, 4L * (padded - rows) * cols);
    return m;
  }
  Mat zeros(int rows, int cols) { Mat m = mat(rows, cols); m.clear(); return m; }
};
static thread_local Arena arena;
struct Scope {
  size_t top = arena.top;
  ~Scope() { arena.top = top; }
};

// bfloat16 copy whose pairs are neighbouring columns.
inline pair16* pair_columns(Mat x, int cols, pair16* out) {
  FOR(r, x.rows) LANES(c, cols)
    _mm256_storeu_si256((__m256i*)(out + (r * cols + c) / 2), (__m256i)_mm512_cvtneps_pbh(at(x[r] + c)));
  return out;
}
// bfloat16 copy whose pairs are neighbouring rows.
inline pair16* pair_rows(Mat x, int cols, pair16* out) {
  const __m512i zip = _mm512_set_epi16(31, 15, 30, 14, 29, 13, 28, 12, 27, 11, 26, 10, 25, 9, 24, 8,
                                       23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
  FOR(r, x.rows / 2) LANES(c, cols) {
    __m512i both = (__m512i)_mm512_cvtne2ps_pbh(at(x[2 * r + 1] + c), at(x[2 * r] + c));
    _mm512_storeu_si512(out + r * cols + c, _mm512_permutexvar_epi16(zip, both));
  }
  return out;
}

// c = init + a b. Strides: a_row and a_k for a; init_ld = 0 broadcasts a bias; init may be null.
struct Gemm {
  const pair16* a;
  int a_row, a_k;
  const pair16* b;
  int n, k_pairs;
  Mat c;
  const float* init;
  int init_ld;

  template <int R, int NV> void panel(int col) const {
    for (int row = 0; row < c.rows; row += R) {
      __m512 acc[R][NV];
      UNROLL FOR(r, R) UNROLL FOR(v, NV) acc[r][v] = init ? at(init + (row + r) * init_ld + col + 16 * v) : splat(0);
      const pair16 *pa = a + row * a_row, *pb = b + col;
      for (int k = 0; k < k_pairs; k++, pa += a_k, pb += n) {
        __m512bh w[NV];
        UNROLL FOR(v, NV) w[v] = (__m512bh)_mm512_loadu_si512(pb + 16 * v);
        UNROLL FOR(r, R) {
          __m512bh x = (__m512bh)_mm512_set1_epi32(pa[r * a_row]);
          UNROLL FOR(v, NV) acc[r][v] = _mm512_dpbf16_ps(acc[r][v], x, w[v]);
        }
      }
      UNROLL FOR(r, R) UNROLL FOR(v, NV) at(c[row + r] + col + 16 * v) = acc[r][v];
    }
  }
  void run() const {
    int col = 0;
    for (; col + 64 <= n; col += 64) panel<4, 4>(col);
    if (n - col == 48) panel<4, 3>(col);
    if (n - col == 32) panel<8, 2>(col);
    if (n - col == 16) panel<8, 1>(col);
  }
};

// Parameters: `in` rows of weights, then one row of biases, at `offset` in a flat array.
struct Dense {
  int in, out, offset;
  bool bias;
  float* w;
  pair16 *packed, *packed_t;

  void load(float* params) {
    Scope scope;
    w = params + offset;
    pair_rows({w, in, out}, out, packed);
    pair16* rows = pair_columns({w, in, out}, out, (pair16*)arena.take(in * out));
    FOR(k, out / 2) FOR(i, in) packed_t[k * in + i] = rows[i * (out / 2) + k];
  }
  Mat forward(Mat x, bool exact) const {
    Mat y = arena.mat(x.rows, out);
    Scope scope;
    const float* b = bias ? w + in * out : nullptr;
    if (!exact) {
      pair16* a = pair_columns(x, in, (pair16*)arena.take(x.rows * in / 2));
      Gemm{a, in / 2, 1, packed, out, in / 2, y, b, 0}.run();
      return y;
    }
    for (int row = 0; row < x.rows; row += 8) LANES(c, out) {
      vec acc[8];
      FOR(r, 8) acc[r] = b ? at(b + c) : splat(0);
      FOR(k, in) UNROLL FOR(r, 8) acc[r] += x[row + r][k] * at(w + k * out + c);
      FOR(r, 8) at(y[row + r] + c) = acc[r];
    }
    return y;
  }
  // Adds the parameter gradient to `grad`; writes (or adds) the input gradient to dx, if given.
  void backward(Mat x, Mat dy, float* grad, Mat dx = {}, bool add = false) const {
    Scope scope;
    pair16 *a = (pair16*)arena.take(x.rows * in / 2), *b = (pair16*)arena.take(x.rows * out / 2);
    float* g = grad + offset;
    Gemm{pair_rows(x, in, a), 1, in, pair_rows(dy, out, b), out, x.rows / 2, {g, in, out}, g, out}.run();
    if (bias) FOR(r, dy.rows) LANES(c, out) at(g + in * out + c) += at(dy[r] + c);
    if (dx.p) Gemm{pair_columns(dy, out, b), out / 2, 1, packed_t, in, out / 2, dx, add ? dx.p : nullptr, dx.ld}.run();
  }
};

// Returns silu(a) and overwrites a with its derivative.
inline Mat silu(Mat a) {
  Mat y = arena.mat(a.rows, a.ld);
  LANES(c, a.rows * a.ld) {
    vec x = at(a.p + c), s = sigmoid(x);
    at(y.p + c) = x * s;
    at(a.p + c) = s + x * s * (1.f - s);
  }
  return y;
}
inline void multiply(Mat x, Mat by) { LANES(c, x.rows * x.ld) at(x.p + c) *= at(by.p + c); }

// Writes RMS-normalised rows of h to x, and returns each row's scale.
inline float* rms_norm(Mat h, Mat x, float epsilon = 1e-3f) {
  float* scale = arena.take((h.rows + 15) & ~15);
  FOR(r, h.rows) {
    vec s = {};
    LANES(c, h.ld) s += at(h[r] + c) * at(h[r] + c);
    scale[r] = 1 / sqrtf(hsum(s) / h.ld + epsilon);
    LANES(c, h.ld) at(x[r] + c) = at(h[r] + c) * scale[r];
  }
  return scale;
}
inline void rms_norm_backward(Mat x, const float* scale, Mat dx, Mat dh) {
  FOR(r, dh.rows) {
    vec s = {};
    LANES(c, dh.ld) s += at(x[r] + c) * at(dx[r] + c);
    float mean = hsum(s) / dh.ld;
    LANES(c, dh.ld) at(dh[r] + c) += (at(dx[r] + c) - mean * at(x[r] + c)) * scale[r];
  }
}
