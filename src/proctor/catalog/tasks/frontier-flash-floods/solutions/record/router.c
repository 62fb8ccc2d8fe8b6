// Routes rain through a network of reservoirs, one storm in each vector lane (AVX-512), and reads out the gauges.
// `forward` and `backward` serve training. Volumes are in metres of depth times cells.
#include <immintrin.h>
#include <stdlib.h>
#include <string.h>

enum { LANES = 32, KNOTS = 16, ZONES = 16, GAUGES = 16, PERIODS = 8, FRAMES = 16 };
enum { TAPS = 18, RECALLED = 4, INPUTS = TAPS + RECALLED + 11, HIDDEN = 32, MOST = 4096 };

#define INLINE static inline __attribute__((always_inline))
#define TINY 1e-12f
#define HEAD_SCALE 0.02f

typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4)));
typedef int Index __attribute__((vector_size(4 * LANES)));
typedef unsigned char Byte;

// A piecewise linear function of a node's fill, which is sqrt(volume * scale) and has a knot at each integer.
typedef struct { float base[KNOTS], slope[KNOTS]; } Table;
// Nodes run from downstream to upstream, and node 0 is the outside. A node's `free` edges depend on its volume alone.
// Its `backed` edges follow them, and also feel the level downstream and their own inertia.
typedef struct { int zone, free, backed; } Node;
typedef struct { int to, zone; } Edge;  // within a zone, `zone` points to a second function of its roughness
// The first four mix smoothnesses into an edge's ease of flow. The others shape a backed edge's law.
typedef struct { float own, other, fixed, tilt, push, reverse, keep, lean, offset; } EdgeWeights;

typedef struct {
  long nodes, backed, steps;
  const Node *node;
  const Edge *edge;
  const int (*taps)[TAPS], (*zones)[3];
  const float *scale, *area;
  const EdgeWeights *weights;
  const Table *stage, *wet, *speed, *gauge;
  const float (*first)[HIDDEN][INPUTS + 1], (*second)[HIDDEN][HIDDEN + 1], (*third)[HIDDEN + 1];
} Model;

typedef struct {
  float *area;
  EdgeWeights *weights;
  __m512_u *stage, *wet, *speed;
  Vector *peak;                  // out: the largest derivative by each node's volume
  const float *limit, *penalty;  // in: the bound on that derivative, and the price of a volume that oscillates
} Gradient;
typedef struct { Vector smooth[2 * ZONES], soak[ZONES], net[FRAMES][ZONES]; } Storms;
typedef struct { Vector gain[ZONES], loss[ZONES]; const Vector *smooth; } Forcing;
typedef struct { Vector held, inverse, fill; Index piece; } Position;

typedef union { Vector all; __m512 half[LANES / 16]; } Halves;
#define EACH_HALF(expression) ({ Halves r; for (int h = 0; h < LANES / 16; h++) r.half[h] = expression; r.all; })
#define HALF(v) ((Halves){.all = (Vector)(v)}.half[h])

static const Vector zero = {0};
INLINE Vector max(Vector a, Vector b) { return EACH_HALF(_mm512_max_ps(HALF(a), HALF(b))); }
INLINE Vector min(Vector a, Vector b) { return EACH_HALF(_mm512_min_ps(HALF(a), HALF(b))); }
INLINE Vector rsqrt(Vector a) { return EACH_HALF(_mm512_rsqrt14_ps(HALF(a))); }
INLINE Vector rcp(Vector a) { return EACH_HALF(_mm512_rcp14_ps(HALF(a))); }
INLINE Vector magnitude(Vector a) { return __builtin_elementwise_abs(a); }
INLINE Vector where(Index mask, Vector a) { return (Vector)(mask & (Index)a); }
INLINE Vector pick(const float *row, Index i) {
  return EACH_HALF(_mm512_permutexvar_ps((__m512i)HALF(i), _mm512_loadu_ps(row)));
}
INLINE Vector look(const Table *t, Position p) { return pick(t->base, p.piece) + pick(t->slope, p.piece) * p.fill; }
INLINE float total(Vector a) {
  __m512 sum = {0};
  for (int h = 0; h < LANES / 16; h++) sum += HALF(a);
  return _mm512_reduce_add_ps(sum);
}

INLINE Position locate(Vector volume, float scale) {
  Vector held = max(volume * scale, zero + TINY), inverse = rsqrt(held), fill = held * inverse;
  return (Position){held, inverse, fill, __builtin_convertvector(min(fill, zero + (KNOTS - 1)), Index)};
}

static void gather(Storms *s, int steps, const Byte *rain, const Byte *infiltration, const Byte *roughness) {
  const float unit = 450.0f / steps / 3.6e6f;
  for (int z = 0; z < ZONES; z++)
    for (int l = 0; l < LANES; l++) {
      int soak = infiltration[l * ZONES + z];
      s->smooth[z][l] = __builtin_sqrtf(60.0f / roughness[l * ZONES + z]);
      s->smooth[ZONES + z][l] = 2 - 1 / s->smooth[z][l];
      s->soak[z][l] = soak;
      for (int f = 0; f < FRAMES; f++)
        s->net[f][z][l] = ((f < PERIODS ? rain[(l * PERIODS + f) * ZONES + z] : 0) - soak) * unit;
    }
}

static void force(Forcing *f, const Storms *s, int frame) {
  f->smooth = s->smooth;
  for (int z = 0; z < ZONES; z++) f->gain[z] = max(s->net[frame][z], zero), f->loss[z] = min(s->net[frame][z], zero);
}

// Lets the effect of roughness change with the fill.
INLINE Vector tilted(Vector smooth, Position p) { return (smooth - 1) * (min(p.fill, zero + (KNOTS - 1)) - 6); }
INLINE Vector easiness(const EdgeWeights *w, Vector own, Vector other, Vector tilt) {
  return w->fixed + w->own * own + w->other * other + w->tilt * tilt;
}

// Advances `state` (the volumes, then the backed edges' discharges) by a step. A tape records what `unstep` needs.
INLINE void step(const Model *model, const Forcing *f, Vector *state, Vector *level, Vector *tape) {
  const Model m = *model;
  Vector *flow = state + m.nodes;
  for (long i = 1, e = 0; i < m.nodes; i++) {
    Node n = m.node[i];
    Vector volume = state[i], smooth = f->smooth[n.zone];
    if (tape) tape[i] = volume;
    Position p = locate(volume, m.scale[i]);
    Vector here = level[i] = look(m.stage + i, p), tilt = tilted(smooth, p);
    volume += m.area[i] * f->gain[n.zone] + look(m.wet + i, p) * f->loss[n.zone];
#pragma nounroll
    for (int k = 0; k < n.free; k++, e++) {
      const EdgeWeights *w = m.weights + e;
      Vector ease = easiness(w, smooth, f->smooth[m.edge[e].zone], tilt);
      Vector moved = ease * p.held * look(m.speed + e, p);
      volume -= moved, state[m.edge[e].to] += moved;
    }
#pragma nounroll
    for (int k = 0; k < n.backed; k++, e++, flow++) {
      const EdgeWeights *w = m.weights + e;
      int to = m.edge[e].to;
      Vector ease = easiness(w, smooth, f->smooth[m.edge[e].zone], tilt);
      Vector drop = here - (level[to] - w->offset), pushed = w->keep * *flow + w->push * drop;
      if (tape) tape[flow - state] = pushed;
      Vector carry = ease * (p.held * look(m.speed + e, p) - w->reverse * min(drop, zero));
      // Implicit friction: moved + drag * moved^2 / (4 carry^2) = pushed. As at a weir, drag grows with the drop.
      Vector drag = w->push + w->lean * max(drop, zero), square = carry * carry + (drag * magnitude(pushed) + TINY);
      Vector moved = *flow = (pushed + pushed) * carry * rcp(carry + square * rsqrt(square));
      volume -= moved, state[to] += moved;
    }
    state[i] = volume;
  }
}

INLINE void scatter(__m512_u *target, const __m512 *hats, Vector amount) {
  volatile union { Vector all; float lane[LANES]; } a = {amount};
  __m512 sum[4] = {*target};
#pragma unroll
  for (int l = 0; l < LANES; l++) sum[l % 4] += hats[l] * a.lane[l];
  *target = (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

// The adjoint of `step`. `sense` is the loss's derivative by the state. If `g` is given, the weights' is added to it.
INLINE void unstep(const Model *model, long edges, const Forcing *f, Vector *sense, Vector *level_sense,
                   const Vector *level, const Vector *tape, const float *limit, const Gradient *g) {
  const Model m = *model;
  const __m512 knots = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  long slot = m.nodes + m.backed - 1;
  for (long i = m.nodes - 1, e = edges - 1; i > 0; i--) {
    Node n = m.node[i];
    Position p = locate(tape[i], m.scale[i]);
    Vector own = sense[i], smooth = f->smooth[n.zone], by_level = level_sense[i], by_held = zero, by_fill = zero;
    Vector tilt = tilted(smooth, p), by_tilt = zero;
    level_sense[i] = zero;
    __m512 hats[LANES];
    if (g) {
      volatile union { Vector all; float lane[LANES]; } fill = {min(p.fill, zero + (KNOTS - 1))};
      for (int l = 0; l < LANES; l++) hats[l] = _mm512_max_ps(1 - _mm512_abs_ps(knots - fill.lane[l]), (__m512){0});
    }
#pragma nounroll
    for (int k = n.free + n.backed - 1; k >= 0; k--, e--) {
      const EdgeWeights *w = m.weights + e;
      int to = m.edge[e].to;
      Vector other = f->smooth[m.edge[e].zone], ease = easiness(w, smooth, other, tilt);
      Vector speed = look(m.speed + e, p), bulk = p.held * speed, by_carry = sense[to] - own;
      if (k >= n.free) {
        Vector drop = level[i] - (level[to] - w->offset), pushed = tape[slot], by_moved = by_carry + sense[slot];
        bulk -= w->reverse * min(drop, zero);
        Vector carry = ease * bulk, drag = w->push + w->lean * max(drop, zero);
        Vector square = carry * carry + (drag * magnitude(pushed) + TINY);
        Vector inverse = rsqrt(square), share = rcp(carry + square * inverse), by_pushed = by_moved * carry * inverse;
        by_carry = by_moved * 2 * pushed * share * (1 - carry * inverse);
        Vector by_drag = -by_pushed * pushed * magnitude(pushed) * share * share;
        Vector by_drop = by_pushed * w->push - where(drop < 0, by_carry * ease * w->reverse);
        by_drop += where(drop > 0, by_drag * w->lean);
        sense[slot--] = by_pushed * w->keep, by_level += by_drop, level_sense[to] -= by_drop;
        if (g) {
          g->weights[e].push += total(by_pushed * drop + by_drag);
          g->weights[e].keep += total(by_pushed * (pushed - w->push * drop)) / w->keep;
          g->weights[e].lean += total(by_drag * max(drop, zero)), g->weights[e].offset += total(by_drop);
          g->weights[e].reverse -= total(by_carry * ease * min(drop, zero));
        }
      }
      Vector by_bulk = by_carry * ease, by_speed = by_bulk * p.held, by_ease = by_carry * bulk;
      by_tilt += by_ease * w->tilt;
      by_held += by_bulk * speed, by_fill += by_speed * pick(m.speed[e].slope, p.piece);
      if (g) {
        g->weights[e].own += total(by_ease * smooth), g->weights[e].other += total(by_ease * other);
        g->weights[e].fixed += total(by_ease), g->weights[e].tilt += total(by_ease * tilt);
        scatter(g->speed + e, hats, by_speed);
      }
    }
    Vector by_wet = own * f->loss[n.zone];
    by_fill += by_tilt * (smooth - 1);
    by_fill += by_level * pick(m.stage[i].slope, p.piece) + by_wet * pick(m.wet[i].slope, p.piece);
    if (g) {
      g->area[i] += total(own * f->gain[n.zone]);
      scatter(g->stage + i, hats, by_level), scatter(g->wet + i, hats, by_wet);
    }
    own += where(tape[i] > 0, (by_held + by_fill * 0.5f * min(p.inverse, zero + 5)) * m.scale[i]);
    sense[i] = max(min(own, zero + limit[i]), zero - limit[i]);  // or an unstable storm would swamp its batch
  }
}

INLINE void layer(int inputs, const float *weights, const Vector *in, Vector *out) {
  for (int j = 0; j < HIDDEN; j += 8, weights += 8 * (inputs + 1)) {
    Vector sum[8];
    for (int k = 0; k < 8; k++) sum[k] = zero + weights[k * (inputs + 1) + inputs];
#pragma nounroll
    for (int i = 0; i < inputs; i++)
      for (int k = 0; k < 8; k++) sum[k] += weights[k * (inputs + 1) + i] * in[i];
    for (int k = 0; k < 8; k++) out[j + k] = max(sum[k], zero);
  }
}

// The inputs of a gauge's perceptron: the fills of the nodes around it, the nearest ones' a frame ago, and the weather.
INLINE void features(const Model *m, const Storms *s, const Vector *state, int frame, int g, Vector *in) {
  static _Alignas(64) Vector recalled[GAUGES][RECALLED];
  const float unit = m->steps * 200.0f;
  for (int k = 0; k < TAPS; k++) in[k] = locate(state[m->taps[g][k]], m->scale[m->taps[g][k]]).fill * 0.3f - 1.5f;
  for (int k = 0; k < RECALLED; k++) in[TAPS + k] = frame ? recalled[g][k] : zero - 1.5f, recalled[g][k] = in[k];
  in += TAPS + RECALLED;
  for (int k = 0; k < 3; k++) *in++ = s->smooth[m->zones[g][k]] * 3 - 3.3f;
  for (int k = 0; k < 3; k++) *in++ = s->net[frame][m->zones[g][k]] * unit;
  Vector now = s->net[frame][g] * unit;
  *in++ = now * rsqrt(magnitude(now) + 0.01f);
  *in++ = frame ? s->net[frame - 1][g] * unit : zero;
  *in++ = s->soak[g] * 0.15f - 1.5f;
  *in++ = zero + (frame * 0.2f - 1.5f);
  *in++ = zero + (float)(frame == 0);
}

static Vector read_gauge(const Model *m, const Storms *s, const Vector *state, int frame, int g) {
  Vector in[INPUTS], first[HIDDEN], second[HIDDEN], sum = zero + m->third[g][HIDDEN];
  features(m, s, state, frame, g, in);
  layer(INPUTS, m->first[g][0], in, first);
  layer(HIDDEN, m->second[g][0], first, second);
  for (int j = 0; j < HIDDEN; j++) sum += m->third[g][j] * second[j];
  int node = m->taps[g][0];
  return max(look(m->gauge + g, locate(state[node], m->scale[node])) + HEAD_SCALE * sum, zero);
}

static _Alignas(64) Vector state[2 * MOST], level[MOST];
static _Alignas(64) Storms storms;

static void advance(const Model *m, int frame) {
  _Alignas(64) Forcing f;
  force(&f, &storms, frame);
  for (int t = 0; t < m->steps; t++) step(m, &f, state, level, 0);
}

static unsigned flush_denormals(void) {
  unsigned old = _mm_getcsr();
  _mm_setcsr(old | 0x8040);
  return old;
}

// Predicts `count` storms, a multiple of LANES.
void predict(const Model *m, int count, const Byte *rain, const Byte *infiltration, const Byte *roughness,
             float out[][FRAMES][GAUGES]) {
  unsigned mode = flush_denormals();
  for (int n = 0; n < count; n += LANES) {
    gather(&storms, m->steps, rain + n * PERIODS * ZONES, infiltration + n * ZONES, roughness + n * ZONES);
    memset(state, 0, (m->nodes + m->backed) * sizeof(Vector));
    for (int frame = 0; frame < FRAMES; frame++) {
      advance(m, frame);
      for (int g = 0; g < GAUGES; g++) {
        Vector depth = read_gauge(m, &storms, state, frame, g);
        for (int l = 0; l < LANES; l++) out[n + l][frame][g] = depth[l];
      }
    }
  }
  _mm_setcsr(mode);
}

static _Alignas(64) Vector saved[FRAMES + 1][2 * MOST];

// Runs one batch of LANES storms, keeps each frame's state for `backward`, and writes the perceptrons' inputs.
void forward(const Model *m, const Byte *rain, const Byte *infiltration, const Byte *roughness,
             Vector inputs[GAUGES][INPUTS + 1][FRAMES]) {
  unsigned mode = flush_denormals();
  size_t size = (m->nodes + m->backed) * sizeof(Vector);
  gather(&storms, m->steps, rain, infiltration, roughness);
  memset(state, 0, size);
  for (int frame = 0; frame < FRAMES; frame++) {
    advance(m, frame);
    memcpy(saved[frame + 1], state, size);
    for (int g = 0; g < GAUGES; g++) {
      Vector in[INPUTS];
      features(m, &storms, state, frame, g, in);
      for (int k = 0; k < INPUTS; k++) inputs[g][k][frame] = in[k];
    }
  }
  _mm_setcsr(mode);
}

// The sign of a volume's bend at the middle of five steps, where it zigzags, and otherwise zero.
INLINE Vector zigzag(const Vector *volume, long row, float scale) {
  Vector bend[3];
  for (int k = 0; k < 3; k++) bend[k] = (2 * volume[(k + 1) * row] - volume[k * row] - volume[(k + 2) * row]) * scale;
  Vector up = min(bend[1], -max(bend[0], bend[2])), down = min(-bend[1], min(bend[0], bend[2]));
  return where(up > 0.2f, zero + 1) - where(down > 0.2f, zero + 1);
}

// Carries the loss's derivative by the tapped fills back to the weights. To save time, only one step in `stride`
// adds to the gradient, from a random offset.
void backward(const Model *m, int edges, int stride, const Vector by_tap[GAUGES][TAPS][FRAMES], const Gradient *g) {
  enum { MOST_STEPS = 16 };
  static _Alignas(64) Vector tapes[MOST_STEPS * 3 * MOST], sense[2 * MOST], level_sense[MOST], kick[MOST];
  unsigned mode = flush_denormals();
  long width = m->nodes + m->backed, row = width + m->nodes;
  memset(sense, 0, width * sizeof(Vector));
  for (int frame = FRAMES - 1; frame >= 0; frame--) {
    for (int gauge = 0; gauge < GAUGES; gauge++)
      for (int k = 0; k < TAPS; k++) {
        int i = m->taps[gauge][k];
        Vector volume = saved[frame + 1][i], steepness = min(locate(volume, m->scale[i]).inverse, zero + 5);
        sense[i] += where(volume > 0, by_tap[gauge][k][frame] * steepness * (0.5f * m->scale[i]));
      }
    _Alignas(64) Forcing f;
    force(&f, &storms, frame);
    memcpy(state, saved[frame], width * sizeof(Vector));
    for (int t = 0; t < m->steps; t++) step(m, &f, state, tapes + t * row + width, tapes + t * row);
    for (long i = 1; i < m->nodes; i++) {
      kick[i] = g->penalty[i] * zigzag(tapes + (m->steps - 5) * row + i, row, m->scale[i]);
      g->peak[i] = max(g->peak[i], magnitude(sense[i]));
    }
    for (int t = m->steps - 1, offset = rand() % stride; t >= 0; t--) {
      const Vector *tape = tapes + t * row;
      if (t % stride == offset) unstep(m, edges, &f, sense, level_sense, tape + width, tape, g->limit, g);
      else unstep(m, edges, &f, sense, level_sense, tape + width, tape, g->limit, 0);
      long lag = labs(m->steps - 3 - t);
      if (lag <= 1)
        for (long i = 1; i < m->nodes; i++) sense[i] += (lag ? -0.5f : 1.0f) * kick[i];
    }
  }
  _mm_setcsr(mode);
}
