// The state vector of 12 spins in 16-bit fixed point, advanced by four steps of the magnet at a time.
//
// One long step is a diagonal factor and then a kick on each qubit. Its leading Trotter error is cancelled by making
// each kick's angle depend on the Z of the qubit's neighbours, and by reversing the order of the kicks every other step.
// Kicks are real rotations [[1, -t], [t, 1]]; their cosines are part of the diagonal factor.
//
// Qubits 0-3 index the 16 complex numbers in a vector, qubits 4-7 the columns, and qubits 8-11 the rows.
#pragma once
#include "model.h"

enum { SIDE = 16, PITCH = SIDE + 1 };  // the padding spreads a column over the cache

static const float HEADROOM = 0.9f;  // the size of each half of the outside factor, which a nudge may exceed

typedef struct { Shorts cosine, sine; } Factor;  // 16 complex numbers, as pairs (re, re) and (-im, im)

// The long step of the whole magnet, by spin.
typedef struct {
  Floats couplings[SPINS];  // a symmetric matrix
  Floats field, tangent, cosine;
  Floats gradient;  // the growth of the tangent with the square of the neighbours' field
  Floats damping;   // the matching decline in the logarithm of the cosine
  Floats cut_field, cut_tangent;  // shifts per squared coupling that a cluster cuts
  Complex up, down; // the product state after the first long step
} LongStep;

typedef struct {
  Shorts state[SIDE][PITCH];
  Factor diagonal[SIDE][PITCH];
  Shorts tangents[QUBITS << DEGREE];  // for each qubit, one for every setting of its neighbours outside the vector
  Ints line_offsets[QUBITS];                         // in bytes, by row for qubits 0-7 and by column for the others
  uint64_t pair_offsets[QUBITS];                     // a further 8 bytes times this, one byte for each pair in the line
  Factor outside_lanes, outside_along;               // what the next step adds to the diagonal
  Ints spins, qubits;                                // the spin of each qubit, the omitted ones last, and the inverse
} Cluster;

INLINE Factor to_factor(Complex z) { return (Factor){interleave(z.re, z.re), interleave(-z.im, z.im)}; }

INLINE Factor factor_lane(const Factor *f, int lane) {
  OPAQUE(f);
  return (Factor){_mm512_set1_epi32(((const int32_t *)&f->cosine)[lane]),
      _mm512_set1_epi32(((const int32_t *)&f->sine)[lane])};
}

INLINE Factor factor_product(Factor a, Factor b) {
  return (Factor){multiply(a.cosine, b.cosine) - multiply(a.sine, b.sine), multiply(a.cosine, b.sine) +
      multiply(a.sine, b.cosine)};
}

INLINE Shorts swap_parts(Shorts v) { return _mm512_shuffle_epi8(v, (LANE & 3) * 0x04040404 + 0x01000302); }

INLINE Shorts apply(Factor f, Shorts v) { return multiply(v, f.cosine) + multiply(swap_parts(v), f.sine); }

// The sum of weights[first + k] Z[first + k] over a group of four qubits, for the group's 16 settings.
INLINE Floats linear_form(const Floats *weights, int first) {
  Floats sum = {0};
  UNROLL for (int k = 0; k < 4; k++) sum += lane_of(weights, first + k) * signs(k);
  return sum;
}

// The same for the sum of matrix[j][k] Z[j] Z[k] over the pairs in the group.
INLINE Floats quadratic_form(const Floats *matrix, int first) {
  Floats sum = {0};
  UNROLL for (int j = 1; j < 4; j++)
    UNROLL for (int k = 0; k < j; k++) sum += lane_of(matrix + first + j, first + k) * (signs(j) * signs(k));
  return sum;
}

// The terms between two groups, and those within the first. Its setting is the lane, and the second's the index.
INLINE void pair_form(const Floats *matrix, int first, int second, Floats within, Floats out[SIDE]) {
  out[0] = within;
  UNROLL for (int k = 0; k < 4; k++) {
    Floats term = linear_form(matrix + second + k, first);
    UNROLL for (int i = 0; i < 1 << k; i++) out[i + (1 << k)] = out[i] - term, out[i] += term;
  }
}

// Numbers the qubits by falling strength of their cut bonds, and returns that strength by spin.
static Floats order_qubits(Cluster *c, const LongStep *step, uint16_t members) {
  Floats cut = {0};
  for (unsigned rest = (uint16_t)~members; rest; rest &= rest - 1) {
    Floats row = step->couplings[__builtin_ctz(rest)];
    cut += row * row;
  }
  Ints keys = ((Ints)choose(members, cut + 1, splat(0)) & ~15) | LANE, rank = {0};
  UNROLL for (int i = 0; i < SPINS; i++) rank -= keys < keys[i];
  c->qubits = rank;
  for (int i = 0; i < SPINS; i++) c->spins[rank[i]] = i;
  return cut;
}

static void build_diagonal(Cluster *c, const LongStep *step, Floats cut, const Floats *couplings, const Floats *felt) {
  Floats field = pick(step->field + step->cut_field * cut, c->spins), damping = pick(step->damping, c->spins),
      decay[QUBITS] = {0};
  for (int q = 0; q < QUBITS; q++) {
    Floats row = -2 * damping[q] * felt[q];
    UNROLL for (int j = 0; j < QUBITS; j++) decay[j] += row * lane_of(felt + q, j);
  }
  float scale = __builtin_cbrtf(_mm512_mask_reduce_mul_ps((1 << QUBITS) - 1,
      pick(step->cosine, c->spins)) / (HEADROOM * HEADROOM));
  scale = __builtin_fminf(scale, 0.95f);
  Factor parts[3][SIDE];  // between lanes and columns, columns and rows, and rows and lanes
  UNROLL for (int p = 0; p < 3; p++) {
    const int first = p == 1 ? 4 : 0, second = p ? 8 : 4;
    Floats angles[SIDE], logs[SIDE], own_angles = {0}, own_logs = {0}, row_angles = {0}, row_logs = {0};
    if (p < 2) own_angles = quadratic_form(couplings, first) + linear_form(&field, first), own_logs =
        quadratic_form(decay, first);
    else row_angles = quadratic_form(couplings, 8) + linear_form(&field, 8), row_logs = quadratic_form(decay, 8);
    pair_form(couplings, first, second, own_angles, angles);
    pair_form(decay, first, second, own_logs, logs);
    for (int i = 0; i < SIDE; i++) {
      Complex z = cis(-angles[i] - lane_of(&row_angles, i));
      Floats size = scale + scale * (logs[i] + lane_of(&row_logs, i));
      parts[p][i] = to_factor((Complex){z.re * size, z.im * size});
    }
  }
  for (int row = 0; row < SIDE; row++)
    for (int column = 0; column < SIDE; column++)
      c->diagonal[row][column] = factor_product(factor_product(parts[0][column], parts[2][row]),
          factor_lane(&parts[1][row], column));
}

static void build_tangents(Cluster *c, const LongStep *step, Floats cut, const Floats *felt) {
  static const uint64_t PAIR_BITS[] = {0x0100010001000100, 0x0101000001010000, 0x0101010100000000};
  Floats squares[16] = {0};
  UNROLL for (int q = 0; q < QUBITS; q++) squares[q] = felt[q] * felt[q];
  Floats gradient = pick(step->gradient, c->spins), base = pick(step->tangent + step->cut_tangent * cut, c->spins) -
      gradient * row_sums(squares);
  int used = 0;
  for (int q = 0; q < QUBITS; q++) {
    Floats fields[1 << DEGREE];
    Ints line_offsets = _mm512_set1_epi32(used * sizeof(Shorts));
    uint64_t pair_offsets = 0;
    int count = 1;
    fields[0] = linear_form(felt + q, 0);
    for (unsigned rest = less(splat(0), absolute(felt[q])) & 0xFF0; rest; rest &= rest - 1, count *= 2) {
      int j = __builtin_ctz(rest);
      if (j / 4 == q / 4) pair_offsets += PAIR_BITS[j % 4 - (j > q)] * count * (sizeof(Shorts) / 8);
      else line_offsets += (LANE >> j % 4 & 1) * (int)(count * sizeof(Shorts));
      float coupling = lane_of(felt + q, j);
      for (int i = 0; i < count; i++) fields[count + i] = fields[i] - coupling, fields[i] += coupling;
    }
    Floats sign = q < 4 ? -signs(q) : splat(1);
    for (int i = 0; i < count; i++) {
      Floats tangent = sign * (lane_of(&base, q) + lane_of(&gradient, q) * fields[i] * fields[i]);
      c->tangents[used++] = interleave(tangent, tangent);
    }
    c->line_offsets[q] = line_offsets, c->pair_offsets[q] = pair_offsets;
  }
}

static void build_state(Cluster *c, const LongStep *step) {
  Complex groups[3];
  UNROLL for (int g = 0; g < 3; g++) {
    groups[g] = (Complex){splat(0.97f), splat(0)};  // leaves some headroom
    UNROLL for (int k = 0; k < 4; k++) {
      int spin = c->spins[4 * g + k];
      __mmask16 down = less(signs(k), splat(0));
      groups[g] = times(groups[g], (Complex){choose(down, splat(step->down.re[spin]), splat(step->up.re[spin])),
                                             choose(down, splat(step->down.im[spin]), splat(step->up.im[spin]))});
    }
  }
  Factor columns = to_factor(groups[1]), rows = to_factor(groups[2]);
  for (int column = 0; column < SIDE; column++) {
    Shorts v = apply(factor_lane(&columns, column), interleave(groups[0].re, groups[0].im));
    for (int row = 0; row < SIDE; row++) c->state[row][column] = apply(factor_lane(&rows, row), v);
  }
}

// Prepares a cluster in its state after the first long step.
static void build_cluster(Cluster *c, const LongStep *step, uint16_t members) {
  Floats couplings[QUBITS], felt[QUBITS];  // for speed, the kicks of qubits 0-3 do not feel qubits 4-7
  Floats cut = order_qubits(c, step, members);
  for (int q = 0; q < QUBITS; q++) couplings[q] = pick(step->couplings[c->spins[q]], c->spins);
  for (int q = 0; q < QUBITS; q++) felt[q] = keep(q < 4 ? 0xF0F : 0xFFF, couplings[q]);
  build_diagonal(c, step, cut, couplings, felt);
  build_tangents(c, step, cut, felt);
  build_state(c, step);
}

INLINE Shorts flip_lanes(Shorts v, int qubit) {
  if (qubit == 0) return _mm512_shuffle_epi32(v, 0xB1);
  if (qubit == 1) return _mm512_shuffle_epi32(v, 0x4E);
  return qubit == 2 ? _mm512_shuffle_i32x4(v, v, 0xB1) : _mm512_shuffle_i32x4(v, v, 0x4E);
}

// Kicks one qubit in a line, that is a row or a column.
INLINE void kick(const Cluster *c, Shorts v[SIDE], int qubit, int line) {
  const char *tangents = (const char *)c->tangents + c->line_offsets[qubit][line];
  if (qubit < 4) {
    Shorts t = *(const Shorts *)tangents;
    UNROLL for (int i = 0; i < SIDE; i++) v[i] += multiply(flip_lanes(v[i], qubit), t);
    return;
  }
  uint64_t offsets = c->pair_offsets[qubit];
  OPAQUE(offsets);
  OPAQUE(tangents);
  UNROLL for (int pair = 0; pair < SIDE / 2; pair++) {
    const int bit = 1 << qubit % 4, i = pair / bit * 2 * bit + pair % bit;
    Shorts t = *(const Shorts *)(tangents + 8 * (uint64_t)(uint8_t)(offsets >> 8 * pair)), a = v[i];
    v[i] -= multiply(v[i + bit], t), v[i + bit] += multiply(a, t);
  }
}

// Probabilities, still split by lane: of each line, and that each qubit along the lines is down.
typedef struct { Ints lines[SIDE], down[4]; } Tally;

INLINE void tally_line(const Shorts v[SIDE], int line, Tally *tally) {
  Ints p[SIDE / 2];
  UNROLL for (int i = 0; i < 8; i++) {
    Ints down = _mm512_madd_epi16(v[8 + i], v[8 + i]);
    tally->down[3] += down, p[i] = _mm512_dpwssd_epi32(down, v[i], v[i]);
    __asm__("" : "+v"(p[i]));
  }
  UNROLL for (int k = 2; k >= 0; k--)
    UNROLL for (int i = 0; i < 1 << k; i++) tally->down[k] += p[i + (1 << k)], p[i] += p[i + (1 << k)];
  tally->lines[line] = p[0];
}

// Kicks qubits 0-7. It opens a forward step, and closes a backward one.
INLINE void sweep_rows(Cluster *c, const Factor *outside, int forward, Tally *restrict tally) {
  for (int row = 0; row < SIDE; row++) {
    Shorts v[SIDE];
    OPAQUE(outside);
    UNROLL for (int i = 0; i < SIDE; i++) v[i] = forward ? apply(outside[i], c->state[row][i]) : c->state[row][i];
    UNROLL for (int i = 0; i < SIDE; i++) if (forward) v[i] = apply(c->diagonal[row][i], v[i]);
    UNROLL for (int k = 0; k < 8; k++) kick(c, v, forward ? k : 7 - k, row);
    UNROLL for (int i = 0; i < SIDE; i++) c->state[row][i] = v[i];
    if (!forward) tally_line(v, row, tally);
  }
}

// Kicks qubits 8-11. It closes a forward step, and opens a backward one.
INLINE void sweep_columns(Cluster *c, const Factor *outside, int forward, Tally *restrict tally) {
  for (int column = 0; column < SIDE; column++) {
    Shorts v[SIDE];
    OPAQUE(outside);
    UNROLL for (int i = 0; i < SIDE; i++) v[i] = forward ? c->state[i][column] : apply(outside[i], c->state[i][column]);
    UNROLL for (int i = 0; i < SIDE; i++) if (!forward) v[i] = apply(c->diagonal[i][column], v[i]);
    UNROLL for (int k = 0; k < 4; k++) kick(c, v, forward ? 8 + k : 11 - k, column);
    UNROLL for (int i = 0; i < SIDE; i++) c->state[i][column] = v[i];
    if (forward) tally_line(v, column, tally);
  }
}

// Returns the expected Z by qubit. The lines are indexed by the qubits from `across`, and hold those from `along`.
INLINE Floats expectations(Tally *tally, int across, int along) {
  Floats sums[16] = {0};
  Ints *p = tally->lines;
  UNROLL for (int k = 3; k >= 0; k--) {
    Ints down = {0};
    UNROLL for (int i = 0; i < 1 << k; i++) down += p[i + (1 << k)], p[i] += p[i + (1 << k)];
    sums[across + k] = __builtin_convertvector(down, Floats), sums[along + k] =
        __builtin_convertvector(tally->down[k], Floats);
  }
  sums[QUBITS] = __builtin_convertvector(p[0], Floats);
  UNROLL for (int k = 0; k < 4; k++) sums[k] = keep(less(signs(k), splat(0)), sums[QUBITS]);
  Floats down = row_sums(sums);
  return 1 - 2 * down * inverse(splat(down[QUBITS]));
}

// exp(sum of (nudge - i field) Z) over a group of four qubits.
INLINE Factor outside_factor(const Floats *field, const Floats *nudge, int first) {
  Complex z = cis(-linear_form(field, first));
  Floats size = _mm512_min_ps(HEADROOM + HEADROOM * linear_form(nudge, first), splat(0.999f));
  return to_factor((Complex){z.re * size, z.im * size});
}

// Prepares the next long step to have an extra `field` and a `nudge` of the weights, both by spin.
// Qubits 4-7 feel these only in forward steps, and qubits 8-11 only in backward ones, so both feel them about twice over.
INLINE void set_outside(const Settings *s, Cluster *c, Floats field, Floats nudge, int forward) {
  Floats gain = choose(0xF, splat(1), choose(0xF0, splat(s->column_gain), splat(s->row_gain)));
  field = gain * pick(field, c->spins), nudge = gain * pick(nudge, c->spins);
  c->outside_lanes = outside_factor(&field, &nudge, 0), c->outside_along = outside_factor(&field, &nudge, forward ? 4 : 8);
}

// Takes a long step, and returns the members' new Z by spin.
static Floats advance(Cluster *c, int forward) {
  Factor outside[SIDE];
  for (int i = 0; i < SIDE; i++) outside[i] = factor_product(c->outside_lanes, factor_lane(&c->outside_along, i));

  Tally tally;
  UNROLL for (int k = 0; k < 4; k++) tally.down[k] = (Ints){0};
  if (forward) {
    sweep_rows(c, outside, 1, &tally), sweep_columns(c, outside, 1, &tally);
    return pick(expectations(&tally, 4, 8), c->qubits);
  }
  sweep_columns(c, outside, 0, &tally), sweep_rows(c, outside, 0, &tally);
  return pick(expectations(&tally, 8, 4), c->qubits);
}
