// Backpropagation through the closure and the graph network, for training. None passes through the network's features.
typedef int16_t Covariance __attribute__((vector_size(32), aligned(2)));
typedef V Terms[16][7];

INLINE V soft_sign(V x, float width) { return _mm512_min_ps(_mm512_max_ps(x * (1 / width), V{} - 1), V{} + 1); }

// Replays a frame from `net`, its start, and takes G back through it.
static void retreat(Network &net, int shift, State G, Terms d_terms) {
  static V tape[8][16][2 + TRIPLES][8];
  for (int tick = 0; tick < 8; tick++)
    for (int e = 0; e < 16; e++) {
      FOR(a, 2 + TRIPLES) FOR(k, 8) tape[tick][e][a][k] = net.X[net.members[e][a]][k];
      apply(net, e, tick, shift);
    }
  for (int tick = 7; tick >= 0; tick--)
    for (int e = 15; e >= 0; e--) {
      FOR(a, 2 + TRIPLES) FOR(k, 8) net.X[net.members[e][a]][k] = tape[tick][e][a][k];
      dispatch(net, e, tick, [&]<class E>(int stride) {
        E::backward(net.X, G, net.members[e], net.chance[shift][e], net.terms[e], d_terms[e], stride);
      });
    }
}

// The adjoint of set_terms. `d_in` comes from the frame after, and is left for the frame before.
static void unset_terms(const Network *nets, int frame, const Activations &act, const Terms *d_terms, V d_in[8][ROWS][NODE_IN]) {
  V d_code[16][ROWS][CODE] = {}, d_node[9][ROWS][NODE] = {};
  each_event([&]<int N, int TAKES>(int e, const EventLayers<N> &layers) {
    if (e == 0 || e == 8) return;
    V d_out[ROWS][EventLayers<N>::TERMS], d_hidden[ROWS][HIDDEN], d_joined[ROWS][EventLayers<N>::JOINED];
    FOR(r, ROWS) FOR(n, layers.TERMS) d_out[r][n] = scaled<N>(d_terms[r][e][n], n, nets[r].chance[frame / 4][e]);
    layers.emit.backward(act.hidden[e][0], d_out, d_bias->emit[e], d_hidden);
    FOR(r, ROWS) FOR(n, HIDDEN) d_hidden[r][n] *= act.hidden_slope[e][r][n];
    layers.mix.backward(act.joined[e], d_hidden, d_bias->mix[e], d_joined);
    FOR(r, ROWS) FOR(n, CODE) d_code[e][r][n] = d_joined[r][n];
    FOR(r, ROWS) FOR(a, N) FOR(n, NODE) d_node[nets[r].ends[e][a]][r][n] += d_joined[r][CODE + a * NODE + n];
  });
  for (int b = 0; b < 8; b++) {
    FOR(r, ROWS) d_node[b][r][0] += d_in[b][r][2 * CODE + 1];
    FOR(r, ROWS) FOR(n, NODE) d_node[b][r][n] *= act.node_slope[b][r][n];
    node_layer.backward(act.node_in[b][0], d_node[b], d_bias->node[frame], d_in[b]);
  }
  each_event([&]<int N, int TAKES>(int e, const EventLayers<N> &layers) {
    FOR(r, ROWS) FOR(n, CODE) {
      FOR(a, N) if (int b = nets[r].ends[e][a]; b != OUTSIDE) d_code[e][r][n] += .5f * d_in[b][r][(a >= TAKES) * CODE + n];
      d_code[e][r][n] *= act.code_slope[e][r][n];
    }
    layers.encode.backward(act.features[e], d_code[e], d_bias->encode[e], nullptr);
  });
}

// Adds up the gradient of the absolute error in the means and, times `side`, in the distributions and covariances.
// Returns the mean absolute error of the means.
extern "C" float learn(int count, const Changes *changes, const Chances *chances, const Fill *fill,
                       const float marginals[][16][8][4], const Covariance covariances[][16][28], int schedule, float side) {
  static Network nets[ROWS], starts[16][ROWS];
  static Activations acts[16];
  static State ends[16][ROWS];
  float error = 0;
  _mm_setcsr(_mm_getcsr() | 0x8040);
  for (int n = 0; n < count; n += ROWS) {
    for (int r = 0; r < ROWS; r++) begin(nets[r], changes[n + r], chances[n + r], fill[n + r]);
    for (int frame = 0, last = 0; frame < 16; frame++) {
      if (schedule >> frame & 1) set_terms<true>(nets, frame, acts[frame], acts[last]), last = frame;
      memcpy(starts[frame], nets, sizeof nets);
      advance(nets, frame / 4);
      for (int r = 0; r < ROWS; r++) memcpy(ends[frame][r], nets[r].X, sizeof(State));
    }
    State G[ROWS] = {};
    Terms d_terms[ROWS] = {};
    V d_in[8][ROWS][NODE_IN] = {};
    for (int frame = 15; frame >= 0; frame--) {
      for (int r = 0; r < ROWS; r++) {
        const State &X = ends[frame][r];
        const Covariance *truth = covariances[n + r][frame];
        for (int i = 0; i < 8; i++) {
          V miss = X[i][i] - _mm512_broadcast_f32x4(_mm_loadu_ps(marginals[n + r][frame][i]));
          error += __builtin_fabsf(mean(miss));
          G[r][i][i] += .25f * (soft_sign(V{} + mean(miss), 3e-4f) * TABLE(l % 4 - 1.5) + .3f * side * soft_sign(miss, 3e-4f));
          for (int j = i + 1; j < 8; j++) {
            G[r][j][i] += .06f * side * soft_sign(X[j][i] - __builtin_convertvector(*truth++, V) * 0x1p-17f, 2e-4f);
            G[r][i][j] = flip(G[r][j][i]);
          }
        }
        retreat(starts[frame][r], frame / 4, G[r], d_terms[r]);
      }
      if (!(schedule >> frame & 1)) continue;
      unset_terms(nets, frame, acts[frame], d_terms, d_in);
      memset(d_terms, 0, sizeof d_terms);
    }
  }
  return error / (128 * count);
}
