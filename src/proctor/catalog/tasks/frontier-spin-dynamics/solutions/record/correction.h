// A small network that corrects each spin's curve. The lanes of every vector are the 16 spins.
#pragma once
#include "evolution.h"

enum { SERIES = 8, SCALARS = 16, FEATURES = SERIES * FRAMES + SCALARS, WIDE = 96, NARROW = 64 };
enum { EDGE_KINDS = 3, CHANNELS = 16, MESSAGES = EDGE_KINDS * CHANNELS };

// Weights are pairs of bfloat16, indexed by pair of inputs and then by output. Hidden layers are gated: a * relu(b).
typedef struct {
  uint32_t first[FEATURES / 2][2 * WIDE], second[(WIDE + MESSAGES) / 2][2 * NARROW],
      last[(FEATURES + WIDE + MESSAGES + NARROW) / 2][FRAMES];
  float first_bias[2 * WIDE], second_bias[2 * NARROW], last_bias[FRAMES];
} Network;

// The inputs of the network. None changes when a spin's axis is reversed, or when all fields and couplings are.
typedef struct {
  Floats features[FEATURES];
  Floats edges[EDGE_KINDS][DEGREE];  // the weights of the messages from each neighbour
} Inputs;

static void describe(const Magnet *m, const Evolution *e, Inputs *inputs) {
  Floats *features = inputs->features;
  Floats sign = m->start, h = absolute(m->field), g = m->kick, mirror =
      choose(less(m->field, splat(0)), splat(-1), splat(1));
  Floats errors[CLUSTERS], ranks[CLUSTERS] = {0}, squares[DEGREE], cut_squares[DEGREE], resonant[DEGREE];
  Floats rate = root(h * h + g * g), mean_error = {0}, cut = {0}, resonance = {0};
  __mmask16 best[CLUSTERS], second[CLUSTERS];
  for (int c = 0; c < CLUSTERS; c++) errors[c] = choose(e->choices[c].members, e->choices[c].error, splat(1)) + 1e-5f * c;
  for (int c = 0; c < CLUSTERS; c++) {
    for (int k = 0; k < CLUSTERS; k++) ranks[c] += keep(less(errors[k], errors[c]), splat(1));
    best[c] = less(ranks[c], splat(0.5f)) & e->choices[c].members;
    second[c] = less(absolute(ranks[c] - 1), splat(0.5f)) & e->choices[c].members;
    mean_error += e->weights[c] * errors[c];
  }
  for (int d = 0; d < DEGREE; d++) {
    Floats omitted = {0}, gap = 20 * (rate - pick(rate, m->neighbours[d]));
    for (int c = 0; c < CLUSTERS; c++) omitted += e->weights[c] * pick(keep(~e->choices[c].members, splat(1)),
        m->neighbours[d]);
    squares[d] = 100 * m->couplings[d] * m->couplings[d];
    cut += cut_squares[d] = squares[d] * omitted;
    resonance += resonant[d] = squares[d] * inverse(1 + gap * gap);
    inputs->edges[0][d] = squares[d];
    inputs->edges[1][d] = 10 * mirror * m->couplings[d] * pick(sign, m->neighbours[d]);
    inputs->edges[2][d] = 2 * resonant[d] * mirror * sign * pick(mirror * sign, m->neighbours[d]);
  }

  Floats (*series)[FRAMES] = (Floats(*)[FRAMES])features, x = {0};
  Complex kick = cis(8 * g * (1 - 2.5f * h * h));
  for (int t = 0; t < FRAMES; t++) {
    Floats z = e->mean[t], before = t ? e->mean[t - 1] : m->start, local = neighbour_sum(m, m->couplings, z);
    Floats after = t + 1 < FRAMES ? e->mean[t + 1] : z + 0.8f * (z - before);
    // Y before and after the diagonal factor follows from Z, and X from the mean-field precession.
    Floats y_in = (kick.re * z - before) * inverse(kick.im), y_out = (after - kick.re * z) * inverse(kick.im);
    Floats turn = 4 * (m->field + local), next_x = 0.9f * x - turn * (y_in + y_out);
    Floats first_gap = {0}, second_gap = {0}, other_gap = {0};
    for (int c = 0; c < CLUSTERS; c++) {
      Floats gap = keep(e->choices[c].members, e->z[c][t] - z);
      first_gap += keep(best[c], gap), second_gap += keep(second[c], gap), other_gap += keep(~(best[c] | second[c]), gap);
    }
    series[0][t] = 2 * sign * z;
    series[1][t] = 6 * sign * (y_out - y_in) * kick.im;
    series[2][t] = 20 * mirror * local;
    series[3][t] = 200 * sign * g * m->field * (x + next_x);
    series[4][t] = 100 * sign * first_gap;
    series[5][t] = 25 * sign * second_gap;
    series[6][t] = 10 * sign * other_gap;
    series[7][t] = 1e4f * sign * (neighbour_sum(m, m->couplings, e->damping * local) -
                                  0.01f * z * neighbour_sum(m, squares, e->damping));
    x = next_x;
  }
  Floats first_error = {0}, second_error = {0}, first_weight = {0}, second_weight = {0}, count = {0};
  for (int c = 0; c < CLUSTERS; c++) {
    first_error += keep(best[c], errors[c]), second_error += keep(second[c], errors[c]);
    first_weight += keep(best[c], e->weights[c]), second_weight += keep(second[c], e->weights[c]);
    count += keep(e->choices[c].members, splat(1));
  }
  Floats energy = m->start * m->field * inverse(rate);
  const Floats scalars[SCALARS] = {
      30 * h - 1.5f, 40 * g - 3.6f, 3 * h * inverse(rate) - 1.5f, 200 * m->coupling_squares - 1.5f,
      20 * mirror * neighbour_sum(m, m->couplings, m->start), 10 * mean_error - 1.5f, 10 * first_error - 1.5f,
          6 * second_error - 1.5f,
      4 * first_weight - 3, 6 * second_weight - 1, count - 3, 4 * root(cut + 1e-6f),
      3 * resonance - 1.5f, 4 * mirror * sign * neighbour_sum(m, resonant, energy),
          10 * neighbour_sum(m, squares, mean_error) - 1.5f,
      10 * mirror * sign * neighbour_sum(m, cut_squares, energy)};
  for (int i = 0; i < SCALARS; i++) features[SERIES * FRAMES + i] = scalars[i];
}

INLINE void pack_pairs(const Floats *values, int count, Ints *pairs) {
  const Shorts order = (Shorts)(LANE | (LANE + 16) << 16);
  for (int i = 0; i < count; i += 2)
    pairs[i / 2] = _mm512_permutexvar_epi16(order, (__m512i)_mm512_cvtne2ps_pbh(values[i + 1], values[i]));
}

INLINE void dense(const Ints *pairs, int inputs, int outputs, const uint32_t *weights, const float *bias, Floats *out) {
  const int block = outputs < 16 ? outputs : 16;
  for (int first = 0; first < outputs; first += block) {
    Floats sums[16];
    UNROLL for (int j = 0; j < block; j++) sums[j] = splat(bias[first + j]);
    for (int i = 0; i < inputs / 2; i++)
      UNROLL for (int j = 0; j < block; j++)
        sums[j] = _mm512_dpbf16_ps(sums[j], (__m512bh)pairs[i],
            (__m512bh)_mm512_set1_epi32(weights[i * outputs + first + j]));
    UNROLL for (int j = 0; j < block; j++) out[first + j] = sums[j];
  }
}

INLINE void gate(Floats *values, int count, Ints *pairs) {
  for (int i = 0; i < count; i++) values[i] *= _mm512_max_ps(values[count + i], splat(0));
  pack_pairs(values, count, pairs);
}

// Writes the corrections, for spins that start up.
static void infer(const Network *n, const Magnet *m, const Inputs *inputs, Floats corrections[FRAMES]) {
  Ints pairs[(FEATURES + WIDE + MESSAGES + NARROW) / 2], *wide = pairs + FEATURES / 2, *narrow = wide +
      (WIDE + MESSAGES) / 2;
  Floats values[2 * WIDE];
  pack_pairs(inputs->features, FEATURES, pairs);
  dense(pairs, FEATURES, 2 * WIDE, n->first[0], n->first_bias, values);
  gate(values, WIDE, wide);
  for (int kind = 0; kind < EDGE_KINDS; kind++)
    for (int i = kind * CHANNELS; i < (kind + 1) * CHANNELS; i++) values[i] =
        neighbour_sum(m, inputs->edges[kind], values[i]);
  pack_pairs(values, MESSAGES, wide + WIDE / 2);
  dense(wide, WIDE + MESSAGES, 2 * NARROW, n->second[0], n->second_bias, values);
  gate(values, NARROW, narrow);
  dense(pairs, FEATURES + WIDE + MESSAGES + NARROW, FRAMES, n->last[0], n->last_bias, corrections);
}
