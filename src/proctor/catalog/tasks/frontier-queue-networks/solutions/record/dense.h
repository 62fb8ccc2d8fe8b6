// Dense layers on the rows of 8 networks: forward in 8-bit integers, backward in float32. Sizes count vectors of 16.
enum { ROWS = 8 };
typedef uint8_t Bytes __attribute__((vector_size(16)));
constexpr float UNIT = 24, ZERO = 80;  // an activation x is stored as the byte ZERO + UNIT * x

INLINE V relu(V x) { return _mm512_max_ps(x, V{}); }
INLINE Bytes narrow(V x) { return (Bytes)_mm512_cvtusepi32_epi8(_mm512_cvtps_epi32(relu(x * UNIT + ZERO))); }
INLINE V widen(Bytes x) { return (__builtin_convertvector(x, V) - ZERO) * (1 / UNIT); }

// Hard swish. In training, its slope is kept.
template <bool TRAINING> INLINE V activate(V x, V &slope) {
  V ramp = .5f + .25f * x, share = _mm512_min_ps(relu(ramp), V{} + 1);
  if (TRAINING) slope = x < (255 - ZERO) / UNIT ? share + (ramp == share ? .25f * x : V{}) : V{};
  return x * share;
}

template <int IN, int OUT> struct Dense {
  __m512i packed[4 * IN][OUT], offset[OUT];
  V scale[OUT], transposed[16 * OUT][IN], *gradient;

  // Reads a matrix of shape (16 * IN, 16 * OUT), and moves both pointers past it.
  void load(const V *&weights, V *&gradients) {
    const float *w = (const float *)weights;
    for (int n = 0; n < OUT; n++) {
      V largest = V{} + 1e-9f;
      for (int k = 0; k < 16 * IN; k++) largest = _mm512_max_ps(largest, _mm512_abs_ps(weights[k * OUT + n]));
      scale[n] = largest / (127 * UNIT), offset[n] = __m512i{};
      for (int k = 0; k < 4 * IN; k++) {
        __m512i four = {};
        FOR(j, 4) four |= _mm512_slli_epi32(_mm512_cvtps_epi32(weights[(4 * k + j) * OUT + n] * (127 / largest)) & _mm512_set1_epi32(255), 8 * j);
        packed[k][n] = four, offset[n] = _mm512_dpbusd_epi32(offset[n], _mm512_set1_epi8(ZERO), four);
      }
      offset[n] = _mm512_sub_epi32(__m512i{}, offset[n]);
    }
    for (int n = 0; n < 16 * OUT; n++)
      for (int k = 0; k < 16 * IN; k++) ((float *)transposed[n])[k] = w[k * 16 * OUT + n];
    gradient = gradients, weights += 16 * IN * OUT, gradients += 16 * IN * OUT;
  }

  // Calls emit(row, column, value) on every vector of the product.
  template <int FIRST = 0, class F> __attribute__((always_inline)) void forward(const Bytes *x, const V *bias, F emit) const {
    constexpr int WIDTH = OUT - FIRST == 3 ? 3 : 2;
    __m512i sum[ROWS][WIDTH];
    FOR(r, ROWS) FOR(n, WIDTH) sum[r][n] = offset[FIRST + n];
#pragma unroll 2
    for (int k = 0; k < 4 * IN; k++) FOR(r, ROWS) {
      __m512i four = _mm512_set1_epi32(((const int *)(x + r * IN))[k]);
      FOR(n, WIDTH) sum[r][n] = _mm512_dpbusd_epi32(sum[r][n], four, packed[k][FIRST + n]);
    }
    FOR(r, ROWS) FOR(n, WIDTH) emit(r, FIRST + n, _mm512_cvtepi32_ps(sum[r][n]) * scale[FIRST + n] + bias[FIRST + n]);
    if constexpr (FIRST + WIDTH < OUT) forward<FIRST + WIDTH>(x, bias, emit);
  }

  // Adds to the gradients of the weights and the bias, and sets that of the input if it is wanted.
  void backward(const Bytes *x, const V (*dy)[OUT], V *d_bias, V (*dx)[IN]) const {
    V wide[ROWS][IN];
    FOR(r, ROWS) FOR(k, IN) wide[r][k] = widen(x[r * IN + k]);
    for (int n = 0; n < OUT; n++) {
      V d[ROWS];
      FOR(r, ROWS) d[r] = dy[r][n], d_bias[n] += d[r];
      for (int k = 0; k < 16 * IN; k++) {
        V sum = gradient[k * OUT + n];
        FOR(r, ROWS) sum += d[r] * ((float *)wide[r])[k];
        gradient[k * OUT + n] = sum;
      }
    }
    if (dx) FOR(k, IN) if (k % 2 == 0) {
      const int width = k + 1 < IN ? 2 : 1;
      V sum[ROWS][2] = {};
      _Pragma("nounroll") for (int n = 0; n < 16 * OUT; n++)
        FOR(r, ROWS) FOR(j, 2) if (j < width) sum[r][j] += transposed[n][k + j] * ((const float *)dy[r])[n];
      FOR(r, ROWS) FOR(j, 2) if (j < width) dx[r][k + j] = sum[r][j];
    }
  }
};
