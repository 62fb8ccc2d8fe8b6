// Forward and backward kernels for training, with bfloat16 products.
// Tensors are [token][group][feature][16 windows]; a block is one token of one group.
#include "simd.h"

constexpr int G = 4, HEADS = 4, MAX_T = 25, MAX_WIDTH = 1024, CHUNK = 12;

// sum[i][j] += sum over k of a[i][k] * b[k][j], for words that are bfloat16 pairs.
template <int M, int N>
INLINE void tile(V (&sum)[M][N], const int* a, int a_row, const I* b, int depth) {
  FOR(k, depth) UNROLL(i, M) {
    I w = _mm512_set1_epi32(a[i * a_row + k]);
    UNROLL(j, N) sum[i][j] = dot2(sum[i][j], w, b[k * N + j]);
  }
}

template <int M, int N>
INLINE void weight_gradient(V* dw, const I* dy, const I* x, int in, int out, int depth) {
  for (int o = 0; o < out; o += M) {
    V sum[M][N] = {};
    UNROLL(i, M) UNROLL(j, N) __builtin_prefetch(dw + (o + i) * (in / 16) + j);
    tile<M, N>(sum, (const int*)(dy + o * (depth / 16)), depth, x, depth);
    UNROLL(i, M) UNROLL(j, N) dw[(o + i) * (in / 16) + j] += sum[i][j];
  }
}

static void softmax_back(V* ds, const V* p, int n) {
  V mean = {};
  FOR(j, n) mean += ds[j] * p[j];
  FOR(j, n) ds[j] = (ds[j] - mean) * p[j];
}

extern "C" {
enum Mode { SET, ADD, RELU, MASK };

// Rounds w[out][in] to bfloat16, both as it is and transposed.
void pack(const V* w, I* plain, I* flipped, int in, int out) {
  FOR(i, in * out / 32) plain[i] = (I)_mm512_cvtne2ps_pbh(w[2 * i + 1], w[2 * i]);
  int n = in / 16, m = out / 32;
  FOR(o, m) FOR(i, n) {
    I r[16];
    UNROLL(k, 16) r[k] = pair(w[(o * 32 + 2 * k) * n + i], w[(o * 32 + 2 * k + 1) * n + i]);
    transpose(r);
    UNROLL(k, 16) flipped[(i * 16 + k) * m + o] = r[k];
  }
}

void linear(const V* x, const int* w, const float* bias, V* y, const V* mask, int blocks, int in, int out, int mode) {
  I packed[MAX_WIDTH * 2];
  for (int b = 0; b < blocks; b += 4) {
    FOR(j, 4) FOR(k, in / 2) packed[k * 4 + j] = pair(x[(b + j) * in + 2 * k], x[(b + j) * in + 2 * k + 1]);
    for (int o = 0; o < out; o += 4) {
      V sum[4][4];
      UNROLL(i, 4) UNROLL(j, 4) {
        sum[i][j] = splat(bias ? bias[o + i] : 0);
        __builtin_prefetch((mode == MASK ? mask : y) + (b + j) * out + o + i);
      }
      tile<4, 4>(sum, w + o * (in / 2), in / 2, packed, in / 2);
      UNROLL(j, 4) UNROLL(i, 4) {
        int at = (b + j) * out + o + i;
        V v = sum[i][j];
        if (mode == ADD) v += y[at];
        if (mode == RELU) v = vmax(v, V{});
        if (mode == MASK) v = _mm512_maskz_mov_ps(_mm512_cmp_ps_mask(mask[at], V{}, _CMP_GT_OQ), v);
        y[at] = v;
      }
    }
  }
}

// Adds to the gradients of a linear layer's weights and biases.
void linear_back(const V* x, const V* dy, V* dw, float* db, int blocks, int in, int out) {
  I dys[MAX_WIDTH * CHUNK / 2], xs[CHUNK / 2 * 16 * 4];
  V totals[MAX_WIDTH];
  FOR(o, out) totals[o] = V{};
  for (int b = 0; b < blocks; b += CHUNK) {
    int pairs = (blocks - b < CHUNK ? blocks - b : CHUNK) / 2;
    FOR(p, pairs) FOR(o, out) {
      V u = dy[(b + 2 * p) * out + o], v = dy[(b + 2 * p + 1) * out + o];
      totals[o] += u + v;
      dys[o * pairs + p] = pair(u, v);
    }
    for (int i = 0; i < in; i += 64) {
      int n = in - i >= 64 ? 4 : 2;
      FOR(p, pairs) FOR(j, n) {
        I r[16];
        const V* source = x + (b + 2 * p) * in + i + j * 16;
        UNROLL(k, 16) r[k] = pair(source[k], source[in + k]);
        transpose(r);
        UNROLL(k, 16) xs[(p * 16 + k) * n + j] = r[k];
      }
      if (n == 4) weight_gradient<4, 4>(dw + i / 16, dys, xs, in, out, pairs * 16);
      else weight_gradient<8, 2>(dw + i / 16, dys, xs, in, out, pairs * 16);
    }
  }
  FOR(o, out) db[o] += _mm512_reduce_add_ps(totals[o]);
}

void norm(const V* x, V* y, V* scale, int blocks, int width) {
  for (int b = 0; b < blocks; b++, x += width, y += width) {
    V sum = {};
    FOR(i, width) sum += x[i] * x[i];
    V s = scale[b] = _mm512_rsqrt14_ps(sum / (float)width + 1e-6f);
    FOR(i, width) y[i] = x[i] * s;
  }
}

void norm_back(V* dx, const V* y, const V* dy, const V* scale, int blocks, int width) {
  for (int b = 0; b < blocks; b++, dx += width, y += width, dy += width) {
    V mean = {};
    FOR(i, width) mean += y[i] * dy[i];
    mean /= (float)width;
    FOR(i, width) dx[i] += (dy[i] - mean * y[i]) * scale[b];
  }
}

// Self-attention. Each head's features are dk queries, dk keys and dv values. bias is [head][MAX_T][MAX_T].
void attend(V* qkv, const float* bias, V* p, V* y, int t, int dk, int dv) {
  int head = 2 * dk + dv;
  V local[MAX_T * 193];
  FOR(g, G) FOR(h, HEADS) {
    FOR(i, t) memcpy(local + i * (head + 1), qkv + ((i * G + g) * HEADS + h) * head, head * 64);
    View q{local, head + 1, 1}, s{p + (g * HEADS + h) * t * t, t, 1};
    lane_matmul(s, q, q.from(0, dk).t(), t, t, dk);
    FOR(i, t) {
      FOR(j, t) s(i, j) += bias[(h * MAX_T + MAX_T - t + i) * MAX_T + MAX_T - t + j];
      softmax(&s(i, 0), t);
    }
    lane_matmul(View{y + (g * HEADS + h) * dv, G * HEADS * dv, 1}, s, q.from(0, 2 * dk), t, dv, t);
  }
}

void attend_back(V* qkv, V* dqkv, float* dbias, V* p, V* dy, int t, int dk, int dv) {
  int head = 2 * dk + dv;
  V local[MAX_T * 193], dlocal[MAX_T * 65], scores[MAX_T * MAX_T], total[MAX_T * MAX_T];
  FOR(h, HEADS) {
    FOR(i, t * t) total[i] = V{};
    FOR(g, G) {
      FOR(i, t) memcpy(local + i * (head + 1), qkv + ((i * G + g) * HEADS + h) * head, head * 64);
      FOR(i, t) memcpy(dlocal + i * (dv + 1), dy + ((i * G + g) * HEADS + h) * dv, dv * 64);
      View q{local, head + 1, 1}, dq{dqkv + (g * HEADS + h) * head, G * HEADS * head, 1};
      View s{p + (g * HEADS + h) * t * t, t, 1}, ds{scores, t, 1}, d{dlocal, dv + 1, 1};
      lane_matmul(dq.from(0, 2 * dk), s.t(), d, t, dv, t);
      lane_matmul(ds, d, q.from(0, 2 * dk).t(), t, t, dv);
      FOR(i, t) softmax_back(&ds(i, 0), &s(i, 0), t);
      FOR(i, t * t) total[i] += scores[i];
      lane_matmul(dq, ds, q.from(0, dk), t, dk, t);
      lane_matmul(dq.from(0, dk), ds.t(), q, t, dk, t);
    }
    FOR(i, t) FOR(j, t)
      dbias[(h * MAX_T + MAX_T - t + i) * MAX_T + MAX_T - t + j] += _mm512_reduce_add_ps(total[i * t + j]);
  }
}

// Cross-attention of one query for each head, with the encoded states as keys and values. bias is [head][MAX_T].
void pool(V* query, V* states, const float* bias, V* p, V* y, int t, int width) {
  FOR(g, G) {
    View e{states + g * width, G * width, 1}, s{p + g * HEADS * t, t, 1};
    lane_matmul(s, View{query + g * HEADS * width, width, 1}, e.t(), HEADS, t, width);
    FOR(h, HEADS) {
      FOR(j, t) s(h, j) += bias[h * MAX_T + MAX_T - t + j];
      softmax(&s(h, 0), t);
    }
    lane_matmul(View{y + g * HEADS * width, width, 1}, s, e, HEADS, width, t);
  }
}

void pool_back(V* query, V* dquery, V* states, V* dstates, float* dbias, V* p, V* dy, int t, int width) {
  V scores[HEADS * MAX_T];
  FOR(g, G) {
    View e{states + g * width, G * width, 1}, de{dstates + g * width, G * width, 1};
    View s{p + g * HEADS * t, t, 1}, ds{scores, t, 1}, d{dy + g * HEADS * width, width, 1};
    lane_matmul(ds, d, e.t(), HEADS, t, width);
    FOR(h, HEADS) {
      softmax_back(&ds(h, 0), &s(h, 0), t);
      FOR(j, t) dbias[h * MAX_T + MAX_T - t + j] += _mm512_reduce_add_ps(ds(h, j));
    }
    lane_matmul(View{dquery + g * HEADS * width, width, 1}, ds, e, HEADS, width, t);
    lane_matmul<true>(de, s.t(), d, t, width, HEADS);
    lane_matmul<true>(de, ds.t(), View{query + g * HEADS * width, width, 1}, t, width, HEADS);
  }
}

// One Adam step, which replaces the gradient by the update.
void adam(float* g, float* m, float* v, int n, float beta1, float beta2, float rate, float damping, float curb) {
  FOR(i, n) {
    m[i] += (1 - beta1) * (g[i] - m[i]);
    v[i] += (1 - beta2) * (g[i] * g[i] + 1e-24f - v[i]);
    g[i] = rate * m[i] / __builtin_sqrtf((v[i] + damping + m[i] * m[i]) * (1 + curb * v[i]));
  }
}

// Describes each patch by its 16 deviations from its mean, and that mean in two bfloat16 parts.
void patches(const float* windows, V* x, int length) {
  FOR(t, length / 16) FOR(g, G) {
    I r[16];
    UNROLL(k, 16) r[k] = _mm512_loadu_si512(windows + (g * 16 + k) * length + t * 16);
    transpose(r);
    V mean = {}, *y = x + (t * G + g) * 32;
    UNROLL(k, 16) mean += (V)r[k] / 16;
    UNROLL(k, 16) y[k] = (V)r[k] - mean;
    y[16] = (V)_mm512_slli_epi32(pair(mean, mean), 16);
    y[17] = mean - y[16];
  }
}
}
