// Chooses the clusters so that every spin lies deep inside one, far from any strong bond that is cut.
#pragma once
#include "model.h"

enum { GROUPS = CANDIDATES / 32 };
static const float ERROR_UNIT = 2000;  // errors are capped at 1, so 16 of them fit in 16 bits

// Describes each spin's bond to a neighbour, or the spin alone if `far` is itself and `coupling` is zero.
INLINE void describe_edge(const Magnet *m, Floats coupling, Ints far, Floats inputs[EDGE_INPUTS]) {
  Floats rate = root(m->field * m->field + m->kick * m->kick), energy = m->start * m->field * inverse(rate);
  Floats local = m->field + neighbour_sum(m, m->couplings, m->start), gap = 25 * (rate - pick(rate, far));
  Floats bond_energy = 20 * coupling * m->start * pick(m->start, far);
  const Floats own[] = {30 * absolute(m->field) - 1.5f, 40 * m->kick - 3.6f, 200 * m->coupling_squares - 1.5f,
      15 * absolute(local) - 1.3f};
  for (int i = 0; i < 4; i++) inputs[2 * i] = own[i], inputs[2 * i + 1] = pick(own[i], far);
  inputs[8] = 30 * absolute(coupling) - 1.3f, inputs[9] = absolute(gap), inputs[10] = 3 * energy * pick(energy, far);
  inputs[11] = 2 * bond_energy * energy, inputs[12] = 2 * bond_energy * pick(energy, far);
  inputs[13] = keep(_mm512_cmpeq_epi32_mask(far, LANE), splat(2));
}

// A tiny network that gives an edge two positive ratings.
static void rate_edge(const Settings *s, const Magnet *m, Floats coupling, Ints far, Floats ratings[2]) {
  Floats inputs[EDGE_INPUTS], sums[2] = {splat(s->rater_offset[0]), splat(s->rater_offset[1])};
  describe_edge(m, coupling, far, inputs);
  for (int j = 0; j < RATER_WIDTH; j++) {
    Floats hidden = splat(s->rater_bias[j]);
    UNROLL for (int i = 0; i < EDGE_INPUTS; i++) hidden += s->rater_first[j][i] * inputs[i];
    UNROLL for (int k = 0; k < 2; k++) sums[k] += s->rater_last[j][k] * _mm512_max_ps(hidden, splat(0));
  }
  for (int k = 0; k < 2; k++) ratings[k] = sums[k] * sums[k];
}

// Writes each candidate's error on each spin, at ten times its size. Leaving out a spin adds noise to its neighbours,
// which spreads over links along paths of up to three bonds.
static void rate_candidates(const Settings *s, const Lattice *l, const Magnet *m, Shorts errors[SPINS][GROUPS]) {
  Floats links[DEGREE], noise[DEGREE], bond_noise[2][2], own_ratings[2];
  Ints ends[2][2];
  rate_edge(s, m, splat(0), LANE, own_ratings);
  for (int d = 0; d < DEGREE; d++) {
    Floats ratings[2], strength = 30 * m->couplings[d] * m->couplings[d];
    rate_edge(s, m, m->couplings[d], m->neighbours[d], ratings);
    links[d] = strength * ratings[0], noise[d] = strength * ratings[1];
  }
  for (int half = 0; half < 2; half++)
    for (int end = 0; end < 2; end++) {
      Ints slots = ends[half][end] = _mm512_loadu_si512(l->bonds[end] + 16 * half);
      bond_noise[half][!end] = keep(half ? 0xFF : 0xFFFF, choose(_mm512_test_epi32_mask(slots, _mm512_set1_epi32(32)),
          _mm512_permutex2var_ps(noise[2], slots, noise[3]), _mm512_permutex2var_ps(noise[0], slots, noise[1])));
    }
  // The variance on spin i is a sum over the omitted spins, less the terms of the bonds between two of them.
  Floats by_spin[SPINS], by_bond[SPINS][2], one[SPINS], two[SPINS];
  for (int i = 0; i < SPINS; i++) one[i] = neighbour_sum(m, links, keep(1 << i, splat(1)));
  for (int i = 0; i < SPINS; i++) two[i] = keep(~(1 << i), neighbour_sum(m, links, one[i]));
  for (int i = 0; i < SPINS; i++) {
    Floats own = keep(1 << i, splat(1)), three = keep(~(1 << i), neighbour_sum(m, links, two[i]));
    Floats reach = own_ratings[0][i] * own + own_ratings[1][i] * (one[i] + s->far_link * (two[i] + three) + s->background);
    by_spin[i] = neighbour_sum(m, noise, reach) + 4 * own + s->floor / OMITTED;
    for (int half = 0; half < 2; half++)
      by_bond[i][half] = bond_noise[half][0] * pick(reach, ends[half][0]) +
          bond_noise[half][1] * pick(reach, ends[half][1]);
  }
  for (int c = 0; c < CANDIDATES; c += 16) {
    Ints omitted[OMITTED], inner[OMITTED];
    UNROLL for (int k = 0; k < OMITTED; k++)
      omitted[k] = _mm512_loadu_si512(l->omitted[k] + c), inner[k] = _mm512_loadu_si512(l->inner_bonds[k] + c);
    _Pragma("clang loop unroll_count(2)") for (int i = 0; i < SPINS; i++) {
      Floats terms[OMITTED];
      UNROLL for (int k = 0; k < OMITTED; k++)
        terms[k] = pick(by_spin[i], omitted[k]) - _mm512_permutex2var_ps(by_bond[i][0], inner[k], by_bond[i][1]);
      Floats error = _mm512_min_ps(root((terms[0] + terms[1]) + (terms[2] + terms[3])), splat(1)) * ERROR_UNIT;
      ((__m256i *)errors[i])[c / 16] = _mm512_cvtepi32_epi16(_mm512_cvtps_epi32(error));
    }
  }
}

// The candidate that minimises the sum over the spins of the least error, given the errors of the other clusters.
static int best_candidate(Shorts errors[SPINS][GROUPS], Ints others) {
  Shorts totals[GROUPS] = {0};
  for (int i = 0; i < SPINS; i++) {
    __m512i bound = _mm512_set1_epi16(others[i]);
    UNROLL for (int g = 0; g < GROUPS; g++) totals[g] += (Shorts)_mm512_min_epi16(errors[i][g], bound);
  }
  Ints best = _mm512_set1_epi32(INT32_MAX);
  UNROLL for (int g = 0; g < GROUPS; g++) {
    Ints index = 32 * g + 2 * LANE, pairs = (Ints)totals[g];
    best = _mm512_min_epi32(best, _mm512_min_epi32(pairs << 16 | index, (pairs & ~0xFFFF) | (index + 1)));
  }
  return _mm512_reduce_min_epi32(best) & 0xFFFF;
}

typedef struct {
  int count;
  int32_t picks[CLUSTERS];  // indices of candidates
  Ints errors[CLUSTERS];
} Team;

// The least error on each spin among the clusters of the team, leaving out the cluster `absent`.
INLINE Ints least_errors(const Team *team, int absent) {
  Ints least = _mm512_set1_epi32(ERROR_UNIT);
  for (int c = 0; c < team->count; c++)
    if (c != absent) least = _mm512_min_epi32(least, team->errors[c]);
  return least;
}

// Adds the best cluster, reconsiders each in turn until none changes, and returns the total error.
static float grow(Team *team, Shorts errors[SPINS][GROUPS]) {
  int c = team->count++;
  team->picks[c] = -1;
  for (int settled = 0; settled < team->count; settled++, c = (c + 1) % team->count) {
    int best = best_candidate(errors, least_errors(team, c));
    if (best == team->picks[c]) continue;
    team->picks[c] = best, settled = 0;
    team->errors[c] = (Ints)_mm512_i32gather_epi32(LANE * CANDIDATES + best, errors, 2) & 0xFFFF;
  }
  return _mm512_reduce_add_epi32(least_errors(team, -1)) / ERROR_UNIT;
}

// Adds clusters, up to `limit`, while each lowers the total error by more than `price`.
static Team choose_team(const Settings *s, const Lattice *l, const Magnet *m, float price, int limit) {
  Shorts errors[SPINS + 1][GROUPS];  // the gather reads two bytes past the last error
  rate_candidates(s, l, m, errors);
  Team team = {0};
  float total = grow(&team, errors);
  while (team.count < limit) {
    Team larger = team;
    float smaller_total = grow(&larger, errors);
    if (total - smaller_total < price) break;
    team = larger, total = smaller_total;
  }
  return team;
}

// Describes the team's clusters. The places that are left have no members.
static void list_choices(const Lattice *l, const Team *team, Choice choices[CLUSTERS]) {
  for (int c = 0; c < CLUSTERS; c++) choices[c] = (Choice){0, splat(1)};
  for (int c = 0; c < team->count; c++) {
    choices[c] = (Choice){0xFFFF, __builtin_convertvector(team->errors[c], Floats) / ERROR_UNIT};
    for (int k = 0; k < OMITTED; k++) choices[c].members ^= 1 << l->omitted[k][team->picks[c]];
  }
}
