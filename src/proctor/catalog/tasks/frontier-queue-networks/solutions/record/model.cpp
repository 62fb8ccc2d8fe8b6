// The estimator and its gradient. Before each frame of 8 ticks, a graph network (events -> buffers -> events) reads
// the state and sets the terms of the closure. model.py sets the macros TRIPLES, STRIDE, CODE, NODE and HIDDEN.
#include "closure.h"
#include "dense.h"

enum { NODE_IN = 2 * CODE + 1 + 1, OUTSIDE = 8, TOGETHER = 2 };
typedef int8_t Changes[16][8];
typedef uint8_t Chances[4][16], Fill[8];

template <int N> struct EventLayers {
  enum { FEATURES = N == 2 ? 2 : 4, JOINED = CODE + N * NODE, TERMS = N == 2 ? 3 : 7 };
  Dense<FEATURES, CODE> encode;
  Dense<JOINED, HIDDEN> mix;
  Dense<HIDDEN, TERMS> emit;
  void load(const V *&w, V *&g) { encode.load(w, g), mix.load(w, g), emit.load(w, g); }
};
struct Biases { V encode[16][CODE], node[16][NODE], mix[16][HIDDEN], emit[16][7]; };
static Dense<NODE_IN, NODE> node_layer;
static EventLayers<2> moves;
static EventLayers<3> triples[2];
static Biases bias, *d_bias;

struct Network {
  State X;
  V terms[16][TRIPLES ? 7 : 3], before[8];
  float chance[4][16];
  uint8_t members[16][8], ends[16][4];  // `ends` has OUTSIDE for the missing end of an arrival or a departure
};
struct Activations {
  Bytes features[16][ROWS * (TRIPLES ? 4 : 2)], joined[16][ROWS * (CODE + (2 + TRIPLES) * NODE)], hidden[16][ROWS][HIDDEN];
  Bytes node_in[8][ROWS][NODE_IN], node[9][ROWS][NODE];
  V code_slope[16][ROWS][CODE], node_slope[8][ROWS][NODE], hidden_slope[16][ROWS][HIDDEN];
};

// Calls f<N, TAKES>(event, its layers) on every event.
template <class F> INLINE void each_event(F f) {
  for (int e = 0; e < 16; e++)
    if (!TRIPLES || e < 9 || e == 15) f.template operator()<2, 1>(e, moves);
    else if (e < 12) f.template operator()<3, 2>(e, triples[0]);
    else f.template operator()<3, 1>(e, triples[1]);
}

// Turns output `n` of the graph network into a term. The map is its own adjoint.
template <int N> INLINE V scaled(V x, int n, float p) {
  if (n < N) return x * TABLE(l < 12 ? .1 : .002) * p;
  return n < 6 ? centred(x) * (.003f * (p + .1f)) : x * (.1f * p);
}

static void begin(Network &net, const Changes changes, const Chances chances, const Fill fill) {
  memset(net.X, 0, sizeof net.X);
  for (int b = 0; b < 8; b++) {
    float p = fill[b] * .01f, q = 1 - p;
    net.before[b] = net.X[b][b] = group(V{q * q * q, 3 * p * q * q, 3 * p * p * q, p * p * p}, 0);
  }
  for (int e = 0; e < 16; e++) {
    uint64_t bytes, order = 0x0706050403020100, list;
    memcpy(&bytes, changes[e], 8);
    uint64_t used = (bytes & 0x0101010101010101) * 255, takes = (bytes >> 7 & 0x0101010101010101) * 255, gives = used ^ takes;
    list = _pext_u64(order, takes) | _pext_u64(order, gives) << __builtin_popcountll(takes) |
           _pext_u64(order, ~used) << __builtin_popcountll(used);
    memcpy(net.members[e], &list, 8), memcpy(net.ends[e], &list, 4);
    if (!takes) net.ends[e][1] = net.ends[e][0], net.ends[e][0] = OUTSIDE;
    if (!gives) net.ends[e][1] = OUTSIDE;
  }
  for (int s = 0; s < 4; s++) FOR(e, 16) net.chance[s][e] = chances[s][e] * .01f;
}

// The graph network. `last` holds its activations of the frame before, and may be `act` itself.
template <bool TRAINING> static void set_terms(Network *nets, int frame, Activations &act, const Activations &last) {
  V root[ROWS][9], scale[ROWS][9], inbox[ROWS][9][2][CODE];
  const int shift = frame / 4, earlier = frame ? (frame - 1) / 4 : 0;
  for (int r = 0; r < ROWS; r++) {
    const State &X = nets[r].X;
    FOR(b, 8) {
      V floored = relu(X[b][b]) + .01f;
      scale[r][b] = _mm512_rsqrt14_ps(floored), root[r][b] = 4 * floored * scale[r][b] - 2;
    }
    root[r][OUTSIDE] = V{} - 2;
    FOR(b, 9) FOR(n, CODE) inbox[r][b][0][n] = inbox[r][b][1][n] = V{};
    V with_total[8] = {}, energy[8] = {};
    FOR(k, 8) {
      V weight = flip(scale[r][k] * scale[r][k]);
      FOR(b, 8) if (b != k) with_total[b] += X[b][k], energy[b] += X[b][k] * X[b][k] * weight;
    }
    FOR(b, 8) {
      V strength = sum_second(energy[b]) + 1e-5f, total = sum_second(with_total[b] * TABLE(3 * (l / 4)));
      act.node_in[b][r][2 * CODE] = narrow(join(root[r][b], 10 * (X[b][b] - nets[r].before[b]), total * scale[r][b],
                                                5 * strength * _mm512_rsqrt14_ps(strength) * scale[r][b] - 1));
      act.node_in[b][r][2 * CODE + 1] = frame ? last.node[b][r][0] : narrow(V{});
      nets[r].before[b] = X[b][b];
    }
  }
  each_event([&]<int N, int TAKES>(int e, const EventLayers<N> &layers) {
    for (int r = 0; r < ROWS; r++) {
      const State &X = nets[r].X;
      const uint8_t *m = nets[r].ends[e];
      Bytes *features = act.features[e] + r * layers.FEATURES;
      const float p = nets[r].chance[shift][e], was = nets[r].chance[earlier][e];
      V rates = p * TABLE(l == 12 ? 6 : l == 13 ? 4 : 0) + was * TABLE(l == 13 ? -4 : 0) +
                __builtin_sqrtf(p) * TABLE(l == 14 ? 5 : 0) + TABLE(l == 12 ? -1.5 : l == 14 ? -2.5 : l == 15), third = {};
      if (frame) rates *= TABLE(l != 15);
      if (N == 3) third = root[r][m[2]];
      if ((m[0] | m[1]) & OUTSIDE) features[1] = narrow(V{});
      else {
        FOR(a, N) FOR(b, N) if (a < b) features[a + b] = narrow(X[m[a]][m[b]] * 8 * scale[r][m[a]] * flip(scale[r][m[b]]));
        if (N == 2) third = 10 * p * (X[m[0]][m[0]] * (1 - pick(X[m[1]][m[1]], 3)) - quarter(X[m[0]][m[1]], 3)) - .4f;
      }
      features[0] = narrow(join(root[r][m[0]], root[r][m[1]], third, rates));
    }
    layers.encode.forward(act.features[e], bias.encode[e], [&](int r, int n, V x) {
      act.joined[e][r * layers.JOINED + n] = narrow(x = activate<TRAINING>(x, act.code_slope[e][r][n]));
      FOR(a, N) inbox[r][nets[r].ends[e][a]][a >= TAKES][n] += x;
    });
  });
  for (int b = 0; b < 8; b++) FOR(r, ROWS) FOR(n, 2 * CODE) act.node_in[b][r][n] = narrow(.5f * inbox[r][b][n / CODE][n % CODE]);
  for (int b = 0; b < 8; b++)
    node_layer.forward(act.node_in[b][0], bias.node[frame], [&](int r, int n, V x) {
      act.node[b][r][n] = narrow(activate<TRAINING>(x, act.node_slope[b][r][n]));
    });
  each_event([&]<int N, int TAKES>(int e, const EventLayers<N> &layers) {
    FOR(r, ROWS) FOR(a, N) memcpy(act.joined[e] + r * layers.JOINED + CODE + a * NODE, act.node[nets[r].ends[e][a]][r], sizeof(Bytes[NODE]));
  });
  each_event([&]<int N, int TAKES>(int e, const EventLayers<N> &layers) {
    if (e == 0 || e == 8) return;  // exact as they are
    layers.mix.forward(act.joined[e], bias.mix[e], [&](int r, int n, V x) {
      act.hidden[e][r][n] = narrow(activate<TRAINING>(x, act.hidden_slope[e][r][n]));
    });
  });
  each_event([&]<int N, int TAKES>(int e, const EventLayers<N> &layers) {
    if (e == 0 || e == 8) return;
    layers.emit.forward(act.hidden[e][0], bias.emit[e],
                        [&](int r, int n, V x) { nets[r].terms[e][n] = scaled<N>(x, n, nets[r].chance[shift][e]); });
  });
}

// Calls f<Event>(stride) with the kind of event `e`. The extra events take turns to move the wider covariances.
template <class F> INLINE void dispatch(const Network &net, int e, int tick, F f) {
  auto call = [&]<class E>() __attribute__((always_inline)) {
    if (e < 9 || e == 15 || STRIDE == 1) f.template operator()<E>(1);
    else if ((tick + e) % STRIDE) f.template operator()<E>(0);
    else f.template operator()<E>(STRIDE);
  };
  if (e == 0) call.template operator()<Event<1, 0>>();
  else if (e == 8 || (e > 8 && !TRIPLES && net.ends[e][1] == OUTSIDE)) call.template operator()<Event<1, 1>>();
  else if (!TRIPLES || e < 9 || e == 15) call.template operator()<Event<2, 1>>();
  else if (e < 12) call.template operator()<Event<3, 2>>();
  else call.template operator()<Event<3, 1>>();
}

static constexpr uint8_t LINE[9][8] = {{0, 1, 2, 3, 4, 5, 6, 7}, {0, 1, 2, 3, 4, 5, 6, 7}, {1, 2, 3, 4, 5, 6, 7, 0},
                                       {2, 3, 4, 5, 6, 7, 0, 1}, {3, 4, 5, 6, 7, 0, 1, 2}, {4, 5, 6, 7, 0, 1, 2, 3},
                                       {5, 6, 7, 0, 1, 2, 3, 4}, {6, 7, 0, 1, 2, 3, 4, 5}, {7, 0, 1, 2, 3, 4, 5, 6}};

INLINE void apply(Network &net, int e, int tick, int shift) {
  uint8_t m[8];
  FOR(i, 8) m[i] = e < 9 ? LINE[e][i] : net.members[e][i];
  dispatch(net, e, tick, [&]<class E>(int stride) __attribute__((always_inline)) {
    E::forward(net.X, m, net.chance[shift][e], net.terms[e], stride, e < 9);
  });
}

template <int FIRST, int LAST> INLINE void extras(Network *nets, int tick, int shift) {
  _Pragma("nounroll") for (int e = FIRST; e < LAST; e++)
    _Pragma("nounroll") for (int i = 0; i < TOGETHER; i++) apply(nets[i], e, tick, shift);
}

// One frame. A few networks are interleaved to hide latency.
static void advance(Network *nets, int shift) {
  for (Network *net = nets; net < nets + ROWS; net += TOGETHER)
    _Pragma("nounroll") for (int tick = 0; tick < 8; tick++) {
      FOR(e, 9) _Pragma("nounroll") for (int i = 0; i < TOGETHER; i++) apply(net[i], e, tick, shift);
      extras<9, 12>(net, tick, shift), extras<12, 15>(net, tick, shift), extras<15, 16>(net, tick, shift);
    }
}

INLINE float mean(const V &p) { return p[1] + 2 * p[2] + 3 * p[3]; }

// `weights` and `gradients` are laid out alike, as model.py says, and aligned to 64 bytes.
extern "C" void load(const V *weights, V *gradients) {
  node_layer.load(weights, gradients), moves.load(weights, gradients);
  if (TRIPLES) triples[0].load(weights, gradients), triples[1].load(weights, gradients);
  bias = *(const Biases *)weights, d_bias = (Biases *)gradients;
}

// `count` is a multiple of ROWS. The terms are renewed before the frames whose bits are set in `schedule`.
extern "C" void predict(int count, const Changes *changes, const Chances *chances, const Fill *fill, float out[][16][8], int schedule) {
  static Network nets[ROWS];
  static Activations act;
  const unsigned mode = _mm_getcsr();
  _mm_setcsr(mode | 0x8040);  // no denormals
  memset(nets, 0, sizeof nets);
  for (int n = 0; n < count; n += ROWS) {
    for (int r = 0; r < ROWS; r++) begin(nets[r], changes[n + r], chances[n + r], fill[n + r]);
    for (int frame = 0; frame < 16; frame++) {
      if (schedule >> frame & 1) set_terms<false>(nets, frame, act, act);
      advance(nets, frame / 4);
      for (int r = 0; r < ROWS; r++) FOR(b, 8) out[n + r][frame][b] = mean(nets[r].X[b][b]);
    }
  }
  _mm_setcsr(mode);
}

#include "gradient.h"
