// Pair closure: follows each buffer's distribution and each pair's covariances through one event, and its adjoint.
// Third cumulants are not followed; a neural network supplies the terms that stand in for them.
#include <immintrin.h>
#include <stdint.h>
#include <string.h>

typedef float V __attribute__((vector_size(64)));
#define INLINE static inline __attribute__((always_inline))
#define FOR(i, n) _Pragma("unroll") for (int i = 0; i < (n); i++)
#define LANES(f) [&]<int... l>() __attribute__((always_inline)) { return f; }.template operator()<0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15>()
#define SHUFFLE(x, index) LANES(__builtin_shufflevector(x, x, (index)...))
#define TABLE(value) LANES((V{float(value)...}))

// A vector is a 4 x 4 block. Lane 4 * c + a belongs to `a` jobs in the first buffer and `c` in the second.
// `z` is the content that blocks an event: 0 where it takes, 3 where it gives.
INLINE V flip(V x) { return SHUFFLE(x, l % 4 * 4 + l / 4); }
INLINE V pick(V x, int z) { return z ? SHUFFLE(x, l | 3) : SHUFFLE(x, l & 12); }
INLINE V group(V x, int z) { return z ? SHUFFLE(x, l | 12) : SHUFFLE(x, l & 3); }
INLINE V moved(V x, int z) { return z ? SHUFFLE(x, (l & 12) + (l + 3) % 4) : SHUFFLE(x, (l & 12) + (l + 1) % 4); }
INLINE V moved(V x, int z, int y) { return flip(moved(flip(moved(x, z)), y)); }
INLINE V allowed(int z) { return z ? TABLE(l % 4 != 3) : TABLE(l % 4 != 0); }
INLINE V sum_first(V x) { return x += SHUFFLE(x, l ^ 1), x + SHUFFLE(x, l ^ 2); }
INLINE V sum_second(V x) { return x += SHUFFLE(x, l ^ 4), x + SHUFFLE(x, l ^ 8); }
INLINE V centred(V x) { return x -= .25f * sum_first(x), x - .25f * sum_second(x); }
INLINE V quarter(const V &x, int i) { return _mm512_broadcast_f32x4(((const __m128 *)&x)[i]); }
INLINE V join(V a, V b, V c, V d) {
  return _mm512_mask_mov_ps(_mm512_mask_mov_ps(a, 0xf0, b), 0xff00, _mm512_mask_mov_ps(c, 0xf000, d));
}

// Keeps the compiler from taking an address apart, unless it is `known` anyway.
template <class T> INLINE T opaque(T x, bool known) {
  if (!known) asm("" : "+r"(x));
  return x;
}

// Covariances off the diagonal, in both orientations; a buffer's distribution, four times over, on it.
typedef V State[8][8];

// An event takes from its first TAKES members and gives to the rest of its N. `m` lists them, then the other buffers.
// Its learned `terms`: for each member a vector of four quarters; a block for each pair; for N = 3, one more vector.
enum { OWN, OWN_EDGE, NEXT_EDGE, FLUX };
template <int N, int TAKES> struct Event {
  static constexpr int z(int a) { return a < TAKES ? 0 : 3; }
  V P[N], Q[N], C[N][N], edge[N][N], open[N], others[N], A[N], B[N][N];

  // What follows from the members alone. Their covariances with other buffers move `stride` ticks at once.
  __attribute__((always_inline)) Event(const State X, const uint8_t *m, float p, const V *terms, float stride) {
    FOR(a, N) P[a] = X[m[a]][m[a]], open[a] = 1 - pick(P[a], z(a));
    FOR(a, N) FOR(b, N) if (a != b) C[a][b] = X[m[a]][m[b]], edge[a][b] = quarter(X[m[a]][m[b]], z(b));
    FOR(a, N) {
      const int b = (a + 1) % N, c = (a + 2) % N;
      V rate = allowed(z(a)) * p, fast = rate * stride, flux = P[a];
      if constexpr (N == 1) A[a] = fast;
      if constexpr (N == 2) {
        others[a] = open[b], flux = P[a] * open[b] - edge[a][b];
        B[a][b] = quarter(terms[a], NEXT_EDGE) - fast * P[a];
      }
      if constexpr (N == 3) {
        others[a] = open[b] * open[c] + pick(edge[b][c], z(b));
        flux = P[a] * others[a] - edge[a][b] * open[c] - edge[a][c] * open[b];
        B[a][b] = quarter(terms[a], NEXT_EDGE) - fast * (P[a] * open[c] - edge[a][c]);
        B[a][c] = quarter(terms[6], a) - fast * (P[a] * open[b] - edge[a][b]);
      }
      if constexpr (N == 1) flux *= rate;
      else A[a] = fast * others[a] + quarter(terms[a], OWN), flux = flux * rate + quarter(terms[a], FLUX);
      if constexpr (N > 1) B[a][a] = quarter(terms[a], OWN_EDGE);
      Q[a] = P[a] - flux + moved(flux, z(a));
    }
  }

  // Along the `line`, stores that a later event of the line overwrites unread are left out.
  INLINE void forward(State X, const uint8_t *m, float p, const V *terms, int stride, bool line) {
    const Event e(X, m, p, terms, stride);
    FOR(a, N) X[m[a]][m[a]] = e.Q[a];
    FOR(a, N) FOR(b, N) if (a < b) {
      const int c = (3 - a - b) % N;
      V joint = e.C[a][b] + e.P[a] * flip(e.P[b]), flux = joint;
      if (N == 3) flux = joint * e.open[c] - e.edge[a][c] * flip(e.P[b]) - e.P[a] * flip(e.edge[b][c]);
      flux *= allowed(z(a)) * flip(allowed(z(b))) * p;
      joint = joint + terms[N + a + b - 1] - flux + moved(flux, z(a), z(b)) - e.Q[a] * flip(e.Q[b]);
      X[m[a]][m[b]] = joint, X[m[b]][m[a]] = flip(joint);
    }
    char *row[N], *column[N];
    FOR(a, N) row[a] = opaque((char *)X[m[a]], line), column[a] = opaque((char *)&X[0][m[a]], line);
    if (stride) FOR(t, 8 - N) {
      const long k = m[N + t], at = opaque(k * 64, line);
      V x[N], r[N];
      FOR(a, N) x[a] = *(V *)(row[a] + at), r[a] = pick(x[a], z(a));
      FOR(a, N) {
        V flux = e.A[a] * x[a];
        if (N > 1) FOR(b, N) flux += e.B[a][b] * r[b];
        V y = x[a] - flux + moved(flux, z(a));
        if (!line || a >= TAKES || k < m[a]) *(V *)(row[a] + at) = y;
        if (!line || a < TAKES || k == m[a] + 1) *(V *)(column[a] + 8 * at) = flip(y);
      }
    }
  }

  // Takes the gradient G from after the event to before it. X needs only the members' rows, as they were before.
  static void backward(const State X, State G, const uint8_t *m, float p, const V *terms, V *d_terms, int stride) {
    const Event e(X, m, p, terms, stride);
    V dP[N] = {}, dQ[N], dC[N][N] = {}, d_edge[N][N] = {}, d_open[N] = {}, dA[N] = {}, dB[N][N] = {};
    if (stride) FOR(t, 8 - N) {
      const int k = m[N + t];
      V dx[N], dr[N] = {};
      FOR(a, N) {
        V dy = G[m[a]][k], d_flux = moved(dy, 3 - z(a)) - dy;
        dA[a] += d_flux * X[m[a]][k], dx[a] = dy + d_flux * e.A[a];
        if (N > 1) FOR(b, N) dB[a][b] += d_flux * pick(X[m[b]][k], z(b)), dr[b] += d_flux * e.B[a][b];
      }
      FOR(a, N) G[m[a]][k] = dx[a] + sum_first(dr[a]) * (1 - allowed(z(a))), G[k][m[a]] = flip(G[m[a]][k]);
    }
    FOR(a, N) dQ[a] = G[m[a]][m[a]];
    FOR(a, N) FOR(b, N) if (a < b) {
      const int c = (3 - a - b) % N;
      V dy = G[m[a]][m[b]], d_flux = (moved(dy, 3 - z(a), 3 - z(b)) - dy) * allowed(z(a)) * flip(allowed(z(b))) * p;
      d_terms[N + a + b - 1] += dy, dQ[a] -= dy * flip(e.Q[b]), dQ[b] -= flip(dy * e.Q[a]);
      dC[a][b] = dy + (N == 3 ? d_flux * e.open[c] : d_flux);
      dP[a] += dC[a][b] * flip(e.P[b]), dP[b] += flip(dC[a][b] * e.P[a]);
      if (N < 3) continue;
      d_open[c] += d_flux * (e.C[a][b] + e.P[a] * flip(e.P[b]));
      d_edge[a][c] -= d_flux * flip(e.P[b]), dP[b] -= flip(d_flux * e.edge[a][c]);
      d_edge[b][c] -= flip(d_flux * e.P[a]), dP[a] -= d_flux * flip(e.edge[b][c]);
    }
    V d_last[3];
    FOR(a, N) {
      const int b = (a + 1) % N, c = (a + 2) % N;
      V rate = allowed(z(a)) * p, fast = rate * float(stride), d_flux = moved(dQ[a], 3 - z(a)) - dQ[a];
      if (N > 1) d_terms[a] += join(sum_second(dA[a]), sum_second(dB[a][a]), sum_second(dB[a][b]), sum_second(d_flux));
      d_flux *= rate, dP[a] += dQ[a] + (N > 1 ? d_flux * e.others[a] : d_flux);
      V d_others = d_flux * e.P[a] + dA[a] * fast, db = -fast * dB[a][b], dc = -fast * dB[a][c];
      if (N == 2) d_open[b] += d_others, d_edge[a][b] -= d_flux, dP[a] += db;
      if (N < 3) continue;
      d_last[a] = sum_second(dB[a][c]), dP[a] += db * e.open[c] + dc * e.open[b];
      d_open[b] += d_others * e.open[c] - d_flux * e.edge[a][c] + dc * e.P[a];
      d_open[c] += d_others * e.open[b] - d_flux * e.edge[a][b] + db * e.P[a];
      d_edge[b][c] += sum_first(d_others) * (1 - allowed(z(b)));
      d_edge[a][b] -= d_flux * e.open[c] + dc, d_edge[a][c] -= d_flux * e.open[b] + db;
    }
    if (N == 3) d_terms[6] += join(d_last[0], d_last[1], d_last[2], V{});
    FOR(a, N) G[m[a]][m[a]] = dP[a] - sum_first(d_open[a]) * (1 - allowed(z(a)));
    FOR(a, N) FOR(b, N) if (a != b) dC[a][b] += sum_second(d_edge[a][b]) * flip(1 - allowed(z(b)));
    FOR(a, N) FOR(b, N) if (a < b) G[m[a]][m[b]] = dC[a][b] + flip(dC[b][a]), G[m[b]][m[a]] = flip(G[m[a]][m[b]]);
  }
};
