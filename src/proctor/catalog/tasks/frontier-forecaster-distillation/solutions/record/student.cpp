// The student's forward pass, mostly in 8-bit integers. A block is one token of 16 windows.
#include "simd.h"

constexpr int HEADS = 4, LAYERS = 4, MAX_T = 25, RECENT = 4, GROUPS = 4, MAX_WIDTH = 128, MAX_HIDDEN = 1024;

// y = scale * (w code(x)) + bias, where code(x) is bytes of x * in_scale + in_zero, or x in bfloat16.
// w is [out / 4][depth][4] words, each of four bytes or two bfloat16.
enum Code : long { BYTES, BF16 };
struct Linear {
  long depth, out, in;
  Code code;
  const int* w;
  const float *scale, *bias, *in_scale, *in_zero;
};
struct Mlp { Linear up, down; };
struct EncoderLayer { Linear qkv, out; Mlp old, recent; const float* pos; };
struct DecoderLayer { Linear query, out; Mlp mlp; const float* pos; };
struct Model {
  Linear embed_skip;
  Mlp embed;
  const float *token, *start;
  EncoderLayer encoder[LAYERS];
  DecoderLayer decoder[LAYERS];
  Linear head_skip;
  Mlp head;
};

static V states[GROUPS][MAX_T * MAX_WIDTH], qkv[MAX_T * 385], mixed[MAX_T * MAX_WIDTH], scores[MAX_T * MAX_T];
static I codes[MAX_HIDDEN / 2 * 5], hidden[MAX_HIDDEN / 2 * 5];

// Rounds four features to the unsigned bytes of each lane. Saturation doubles as the ReLU.
INLINE I bytes(const V* v) {
  I low = _mm512_packs_epi32(_mm512_cvtps_epi32(v[0]), _mm512_cvtps_epi32(v[1]));
  I high = _mm512_packs_epi32(_mm512_cvtps_epi32(v[2]), _mm512_cvtps_epi32(v[3]));
  return _mm512_shuffle_epi8(_mm512_packus_epi16(low, high), _mm512_set4_epi32(0xf0b0703, 0xe0a0602, 0xd090501, 0xc080400));
}

INLINE V inverse_rms(const V* x, int width) {
  V sum[4] = {};
  for (int i = 0; i < width; i += 4) UNROLL(j, 4) sum[j] += x[i + j] * x[i + j];
  return _mm512_rsqrt14_ps((sum[0] + sum[1] + sum[2] + sum[3]) * (1.f / width) + 1e-6f);
}

// Fills `codes` with N blocks as a layer's input, optionally normalised.
template <int N, bool Norm>
INLINE void quantise(const Linear l, const V* x) {
  int width = l.in;
  V norm[N];
  UNROLL(j, N) norm[j] = Norm ? inverse_rms(x + j * width, width) : splat(1);
  if (l.code == BF16) {
    FOR(k, l.depth) UNROLL(j, N) codes[k * N + j] = pair(x[j * width + 2 * k] * norm[j], x[j * width + 2 * k + 1] * norm[j]);
    return;
  }
  FOR(k, l.depth) UNROLL(j, N) {
    V v[4];
    UNROLL(i, 4) v[i] = x[j * width + 4 * k + i] * norm[j] * l.in_scale[4 * k + i] + l.in_zero[4 * k + i];
    codes[k * N + j] = bytes(v);
  }
}

// Multiplies N blocks by a layer, and passes each four outputs to emit(first output, block, values).
template <int N, Code C, class Emit>
INLINE void coded_product(const Linear l, const I* x, Emit emit) {
  const int* w = l.w;
  for (long o = 0; o < l.out; o += 4) {
    I sum[N][4] = {};
    _Pragma("unroll 2") for (long k = 0; k < l.depth; k++, w += 4) UNROLL(i, 4) {
      I weight = _mm512_set1_epi32(w[i]);
      UNROLL(j, N) {
        if constexpr (C == BYTES) asm("vpdpbusd %2, %1, %0" : "+v"(sum[j][i]) : "v"(x[k * N + j]), "v"(weight));
        else asm("vdpbf16ps %2, %1, %0" : "+v"(sum[j][i]) : "v"(x[k * N + j]), "v"(weight));
      }
    }
    V scale[4], bias[4];
    UNROLL(i, 4) scale[i] = splat(l.scale[o + i]), bias[i] = splat(l.bias[o + i]);
    UNROLL(j, N) {
      V v[4];
      UNROLL(i, 4) v[i] = (C == BYTES ? _mm512_cvtepi32_ps(sum[j][i]) : (V)sum[j][i]) * scale[i] + bias[i];
      emit(o, j, v);
    }
  }
}

template <int N, class Emit>
INLINE void product(const Linear& l, const I* x, Emit emit) {
  if (l.code == BYTES) coded_product<N, BYTES>(l, x, emit);
  else coded_product<N, BF16>(l, x, emit);
}

template <int N, bool Add>
static void linear(const Linear& l, const I* x, V* y) {
  product<N>(l, x, [y, stride = l.out](long o, int j, V* v) {
    UNROLL(i, 4) y[j * stride + o + i] = Add ? y[j * stride + o + i] + v[i] : v[i];
  });
}

// Adds to y the output of a two-layer network for `codes`.
template <int N>
static void mlp(const Mlp& m, V* y) {
  if (m.down.code == BYTES) {
    product<N>(m.up, codes, [](long o, int j, V* v) { hidden[o / 4 * N + j] = bytes(v); });
  } else {
    product<N>(m.up, codes, [](long o, int j, V* v) {
      UNROLL(i, 2) hidden[(o / 2 + i) * N + j] = _mm512_max_epi16(pair(v[2 * i], v[2 * i + 1]), I{});
    });
  }
  linear<N, true>(m.down, hidden, y);
}

static void embed(const Model& m, const float* windows, int length, V* x) {
  int width = m.embed_skip.out;
  for (int t = 0; t < length / 16; t += 4, x += 4 * width) {
    FOR(j, 4) {
      I r[16];
      UNROLL(k, 16) r[k] = _mm512_loadu_si512(windows + k * length + (t + j) * 16);
      transpose(r);
      V mean = {};
      UNROLL(k, 16) mean += (V)r[k] * 0.0625f;
      UNROLL(k, 8) codes[k * 4 + j] = pair((V)r[2 * k] - mean, (V)r[2 * k + 1] - mean);
      codes[32 + j] = pair(mean, mean - (V)_mm512_slli_epi32(pair(mean, mean), 16));
    }
    linear<4, false>(m.embed_skip, codes, x);
    mlp<4>(m.embed, x);
  }
  FOR(i, width) x[i] = splat(m.token[i]);
}

// Multiplies a by b in each lane, for vectors of bfloat16 pairs, and passes each row to emit(row, values).
template <int M, int N, class Emit>
INLINE void paired_tile(View a, View b, int depth, Emit emit) {
  V sum[M][N] = {};
  FOR(k, depth) UNROLL(i, M) UNROLL(j, N) sum[i][j] = dot2(sum[i][j], (I)a(i, k), (I)b(k, j));
  UNROLL(i, M) emit(i, sum[i]);
}

// Self-attention of one head for M queries from `first` on. `values` are paired across tokens.
template <int M, int T>
INLINE void attend_rows(View q, View k, View values, const float* pos, View y, int dk, int dv, int first) {
  V s[M][T], shares[M][T / 2 + 1], top[M], inverse[M];
  UNROLL(i, M) top[i] = splat(-1e30f);
  auto score = [&](int j, int n) {
    return [&, j, n](int i, V* sum) {
      FOR(c, n) top[i] = vmax(top[i], s[i][j + c] = sum[c] + pos[(first + i) * MAX_T + j + c]);
    };
  };
  paired_tile<M, 5>(q.from(first, 0), k, dk / 2, score(0, 5));
  for (int j = 5; j < T; j += 4) paired_tile<M, 4>(q.from(first, 0), k.from(0, j), dk / 2, score(j, 4));
  UNROLL(i, M) {
    V sum = {};
    UNROLL(j, T / 2 + 1) {
      V a = vexp(s[i][2 * j] - top[i]), b = 2 * j + 1 < T ? vexp(s[i][2 * j + 1] - top[i]) : V{};
      sum += a + b;
      shares[i][j] = (V)pair(a, b);
    }
    inverse[i] = _mm512_rcp14_ps(sum);
  }
  for (int d = 0; d < dv; d += 4)
    paired_tile<M, 4>(View{shares[0], T / 2 + 1, 1}, values.from(0, d), T / 2 + 1, [&](int i, V* sum) {
      UNROLL(c, 4) y(first + i, d + c) = sum[c] * inverse[i];
    });
}

template <int T>
static void attend(const EncoderLayer& l) {
  int head = l.qkv.out / HEADS, dv = l.out.in / HEADS, dk = (head - dv) / 2;
  V values[(T / 2 + 1) * 32];
  FOR(h, HEADS) {
    View q{qkv + h * head / 2, l.qkv.out / 2 + 1, 1}, k = q.from(0, dk / 2).t(), y{mixed + h * dv, HEADS * dv, 1};
    FOR(j, T / 2 + 1) FOR(d, dv / 2) {
      I a = (I)q(2 * j, dk + d), b = 2 * j + 1 < T ? (I)q(2 * j + 1, dk + d) : I{};
      values[j * dv + 2 * d] = (V)_mm512_mask_blend_epi16(0xaaaaaaaa, a, _mm512_slli_epi32(b, 16));
      values[j * dv + 2 * d + 1] = (V)_mm512_mask_blend_epi16(0xaaaaaaaa, _mm512_srli_epi32(a, 16), b);
    }
    const float* pos = l.pos + (h * MAX_T + MAX_T - T) * MAX_T + MAX_T - T;
    attend_rows<5, T>(q, k, View{values, dv, 1}, pos, y, dk, dv, 0);
    for (int i = 5; i < T; i += 4) attend_rows<4, T>(q, k, View{values, dv, 1}, pos, y, dk, dv, i);
  }
}

template <int N>
static void before_attention(const EncoderLayer& l, const V* x, int token) {
  long stride = l.qkv.out / 2 + 1;
  V* y = qkv + token * stride;
  quantise<N, true>(l.qkv, x + token * l.out.out);
  product<N>(l.qkv, codes, [=](long o, int j, V* v) {
    UNROLL(i, 2) y[j * stride + o / 2 + i] = (V)pair(v[2 * i], v[2 * i + 1]);
  });
}

template <int N>
static void after_attention(const EncoderLayer& l, const Mlp& m, V* x, int token) {
  x += token * l.out.out;
  quantise<N, false>(l.out, mixed + token * l.out.in);
  linear<N, true>(l.out, codes, x);
  quantise<N, true>(m.up, x);
  mlp<N>(m, x);
}

static void encode(const EncoderLayer& l, V* x, int t) {
  before_attention<5>(l, x, 0);
  for (int i = 5; i < t; i += 4) before_attention<4>(l, x, i);
  (t == 9 ? attend<9> : t == 17 ? attend<17> : attend<25>)(l);
  after_attention<5>(l, l.old, x, 0);
  for (int i = 5; i < t; i += 4) after_attention<4>(l, i + RECENT < t ? l.old : l.recent, x, i);
}

static void decode(const Model& m, int t, float* forecasts) {
  int width = m.embed_skip.out, own = m.decoder[0].out.out;
  V x[GROUPS * 256], y[GROUPS * 96];
  FOR(g, GROUPS) {
    FOR(j, t) {
      V *state = states[g] + j * width, norm = inverse_rms(state, width);
      FOR(i, width) state[i] *= norm;
    }
    FOR(i, own) x[g * own + i] = splat(m.start[i]);
  }
  for (const DecoderLayer& l : m.decoder) {
    quantise<GROUPS, true>(l.query, x);
    linear<GROUPS, false>(l.query, codes, qkv);
    FOR(g, GROUPS) {
      View e{states[g], width, 1}, s{scores, t, 1}, q{qkv + g * HEADS * width, width, 1};
      lane_matmul(s, q, e.t(), HEADS, t, width);
      FOR(h, HEADS) {
        FOR(j, t) s(h, j) += l.pos[h * MAX_T + MAX_T - t + j];
        softmax(&s(h, 0), t);
      }
      lane_matmul(q, s, e, HEADS, width, t);
    }
    quantise<GROUPS, false>(l.out, qkv);
    linear<GROUPS, true>(l.out, codes, x);
    quantise<GROUPS, true>(l.mlp.up, x);
    mlp<GROUPS>(l.mlp, x);
  }
  quantise<GROUPS, true>(m.head_skip, x);
  linear<GROUPS, false>(m.head_skip, codes, y);
  mlp<GROUPS>(m.head, y);
  FOR(g, GROUPS) FOR(part, 6) {
    I* r = (I*)y + g * 96 + part * 16;
    transpose(r);
    FOR(k, 16) _mm512_storeu_si512(forecasts + (g * 16 + k) * 96 + part * 16, r[k]);
  }
}

// count is a multiple of 64, and length is 128, 256 or 384.
extern "C" void forecast(const Model* m, const float* windows, float* forecasts, int count, int length) {
  int t = length / 16 + 1;
  for (long first = 0; first < count; first += GROUPS * 16) {
    FOR(g, GROUPS) embed(*m, windows + (first + g * 16) * length, length, states[g]);
    for (const EncoderLayer& l : m->encoder) FOR(g, GROUPS) encode(l, states[g], t);
    decode(*m, t, forecasts + first * 96);
  }
}
