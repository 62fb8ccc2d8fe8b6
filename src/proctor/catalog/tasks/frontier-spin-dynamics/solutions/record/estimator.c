// The entry points of the estimator. A row of `codes` holds a magnet's couplings, fields, kicks and start.
#include "correction.h"

typedef uint8_t Codes[BONDS + 3 * SPINS];

INLINE Floats load_codes(const uint8_t *codes) {
  return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)codes)));
}

INLINE Floats load_angles(const uint8_t *codes) { return (load_codes(codes) - 128) * (1 / 400.f); }

static Magnet decode(const Lattice *l, const Codes codes) {
  const Floats couplings[] = {load_angles(codes), keep(0xFF, load_angles(codes + 16))};
  Magnet m = {.field = load_angles(codes + BONDS),
              .kick = load_angles(codes + BONDS + SPINS),
              .start = 1 - 2 * load_codes(codes + BONDS + 2 * SPINS)};
  for (int d = 0; d < DEGREE; d++) {
    m.neighbours[d] = _mm512_loadu_si512(l->neighbours[d]);
    m.couplings[d] = _mm512_permutex2var_ps(couplings[0], _mm512_loadu_si512(l->neighbour_bonds[d]), couplings[1]);
    m.coupling_squares += m.couplings[d] * m.couplings[d];
  }
  return m;
}

// Writes the final estimates as half floats.
void estimate(const Settings *s, const Lattice *l, const Network *n, float price, int count, const Codes *codes,
    uint16_t out[][FRAMES][SPINS]) {
  for (int i = 0; i < count; i++) {
    Magnet m = decode(l, codes[i]);
    Evolution e;
    Inputs inputs;
    Floats corrections[FRAMES];
    Team team = choose_team(s, l, &m, price, CLUSTERS);
    evolve(s, l, &m, &team, &e);
    describe(&m, &e, &inputs);
    infer(n, &m, &inputs, corrections);
    for (int t = 0; t < FRAMES; t++)
      _mm256_storeu_si256((__m256i *)out[i][t],
          _mm512_cvtps_ph(e.mean[t] + m.start * corrections[t], _MM_FROUND_TO_NEAREST_INT));
  }
}

// For training: writes each spin's features, and then its row of each matrix of edges, into a zeroed `out`.
void extract(const Settings *s, const Lattice *l, float price, int limit, int count, const Codes *codes,
             float out[][SPINS][FEATURES + EDGE_KINDS * SPINS]) {
  for (int i = 0; i < count; i++) {
    Magnet m = decode(l, codes[i]);
    Evolution e;
    Inputs inputs;
    Team team = choose_team(s, l, &m, price, limit);
    evolve(s, l, &m, &team, &e);
    describe(&m, &e, &inputs);
    for (int spin = 0; spin < SPINS; spin++) {
      float *row = out[i][spin];
      for (int f = 0; f < FEATURES; f++) row[f] = inputs.features[f][spin];
      for (int kind = 0; kind < EDGE_KINDS; kind++)
        for (int d = 0; d < DEGREE; d++) row[FEATURES + kind * SPINS + m.neighbours[d][spin]] = inputs.edges[kind][d][spin];
    }
  }
}

// For training the rater: writes its inputs, and each cluster's members and departures from the mean.
void survey(const Settings *s, const Lattice *l, float price, int limit, int count, const Codes *codes,
            float edges[][DEGREE + 1][EDGE_INPUTS][SPINS], float members[][CLUSTERS][SPINS],
                float gaps[][CLUSTERS][FRAMES][SPINS]) {
  for (int i = 0; i < count; i++) {
    Magnet m = decode(l, codes[i]);
    Evolution e;
    Floats inputs[DEGREE + 1][EDGE_INPUTS];
    Team team = choose_team(s, l, &m, price, limit);
    evolve(s, l, &m, &team, &e);
    for (int d = 0; d < DEGREE; d++) describe_edge(&m, m.couplings[d], m.neighbours[d], inputs[d]);
    describe_edge(&m, splat(0), LANE, inputs[DEGREE]);
    __builtin_memcpy(edges[i], inputs, sizeof inputs);
    for (int c = 0; c < CLUSTERS; c++) {
      _mm512_storeu_ps(members[i][c], keep(e.choices[c].members, splat(1)));
      for (int t = 0; t < FRAMES; t++) _mm512_storeu_ps(gaps[i][c][t], keep(e.choices[c].members, e.z[c][t] - e.mean[t]));
    }
  }
}

// For training: writes which candidates are chosen, and -1 in the places that are left.
void nominate(const Settings *s, const Lattice *l, float price, int limit, int count, const Codes *codes,
    int32_t picks[][CLUSTERS]) {
  for (int i = 0; i < count; i++) {
    Magnet m = decode(l, codes[i]);
    Team team = choose_team(s, l, &m, price, limit);
    for (int c = 0; c < CLUSTERS; c++) picks[i][c] = c < team.count ? team.picks[c] : -1;
  }
}
