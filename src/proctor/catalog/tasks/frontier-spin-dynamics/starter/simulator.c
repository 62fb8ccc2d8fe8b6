// The exact state of 16 spins under a kicked Ising model. Bit i of an amplitude's index is 1 if spin i points down.
// Each angle comes as its cosine and sine.
#include <string.h>

enum { SPINS = 16, BONDS = 24, FRAMES = 12, STEPS = 4, LANES = 16, STATES = 1 << SPINS, BLOCKS = STATES / LANES };

typedef float Vector __attribute__((vector_size(4 * LANES)));
typedef struct { Vector re, im; } Block;  // the 16 states of spins 0 to 3
typedef struct { float c, s; } Angle;

static Block state[BLOCKS], phases[BLOCKS];

static const Vector SIGNS[] = {{1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1},
                               {1, 1, -1, -1, 1, 1, -1, -1, 1, 1, -1, -1, 1, 1, -1, -1},
                               {1, 1, 1, 1, -1, -1, -1, -1, 1, 1, 1, 1, -1, -1, -1, -1},
                               {1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1, -1, -1, -1}};

#define FLIP(v, m)                                                                                            \
  __builtin_shufflevector(v, v, 0 ^ m, 1 ^ m, 2 ^ m, 3 ^ m, 4 ^ m, 5 ^ m, 6 ^ m, 7 ^ m, 8 ^ m, 9 ^ m, 10 ^ m, \
                          11 ^ m, 12 ^ m, 13 ^ m, 14 ^ m, 15 ^ m)

static inline Block times(Block a, Vector re, Vector im) {
  return (Block){a.re * re - a.im * im, a.re * im + a.im * re};
}

// Multiplies each phase by exp(-i angle Z_a Z_b), or by exp(-i angle Z_a) if b is negative.
static void add_phase(Angle angle, int a, int b) {
  Vector cosine = angle.c + (Vector){0}, sine = -angle.s + (Vector){0};
  int mask = 0, spins[] = {a, b};
  for (int k = 0; k < 2; k++) {
    if (spins[k] >= 4) mask |= 1 << (spins[k] - 4);
    else if (spins[k] >= 0) sine *= SIGNS[spins[k]];
  }
  const Vector sines[] = {sine, -sine};
  for (int i = 0; i < BLOCKS; i++) phases[i] = times(phases[i], cosine, sines[__builtin_parity(i & mask)]);
}

// Applies exp(-i angle X) to three spins in one pass, over the cosines, which are among the phases.
static inline void kick_three(int first, const float *tangents) {
  int stride = 1 << (first - 4);
  for (int base = 0; base < BLOCKS; base += 8 * stride)
    for (Block *p = state + base; p < state + base + stride; p++) {
      Block v[8];
#pragma unroll
      for (int j = 0; j < 8; j++) v[j] = p[j * stride];
#pragma unroll
      for (int k = 0; k < 3; k++)
#pragma unroll
        for (int j = 0; j < 8; j++) {
          if (j >> k & 1) continue;
          float t = tangents[first + k];
          Block a = v[j], b = v[j + (1 << k)];
          v[j] = (Block){a.re + t * b.im, a.im - t * b.re}, v[j + (1 << k)] = (Block){b.re + t * a.im, b.im - t * a.re};
        }
#pragma unroll
      for (int j = 0; j < 8; j++) p[j * stride] = v[j];
    }
}

static void step(const float *restrict t) {
  for (int i = 0; i < BLOCKS; i++) {
    Block v = times(state[i], phases[i].re, phases[i].im);
    v = (Block){v.re + t[0] * FLIP(v.im, 1), v.im - t[0] * FLIP(v.re, 1)};
    v = (Block){v.re + t[1] * FLIP(v.im, 2), v.im - t[1] * FLIP(v.re, 2)};
    v = (Block){v.re + t[2] * FLIP(v.im, 4), v.im - t[2] * FLIP(v.re, 4)};
    state[i] = (Block){v.re + t[3] * FLIP(v.im, 8), v.im - t[3] * FLIP(v.re, 8)};
  }
  for (int first = 4; first < SPINS; first += 3) kick_three(first, t);
}

// Writes each spin's expected Z, summing out one spin after another.
static void measure(float *out) {
  static Vector p[BLOCKS];
  double sums[SPINS] = {0}, whole = 0;
  for (int i = 0; i < BLOCKS; i++) p[i] = state[i].re * state[i].re + state[i].im * state[i].im;
  for (int spin = SPINS - 1, n = BLOCKS / 2; spin >= 4; spin--, n /= 2) {
    Vector sum = {0};
    for (int i = 0; i < n; i++) sum += p[i] - p[n + i], p[i] += p[n + i];
    for (int l = 0; l < LANES; l++) sums[spin] += sum[l];
  }
  for (int l = 0; l < LANES; l++) {
    whole += p[0][l];
    for (int spin = 0; spin < 4; spin++) sums[spin] += SIGNS[spin][l] * p[0][l];
  }
  for (int spin = 0; spin < SPINS; spin++) out[spin] = sums[spin] / whole;
}

// `angles` is the table of all 256 angles, which the codes index.
void simulate(int count, const Angle *angles, const int (*bonds)[2], const unsigned char couplings[][BONDS],
              const unsigned char fields[][SPINS], const unsigned char kicks[][SPINS],
              const unsigned char down[][SPINS], float out[][FRAMES][SPINS]) {
  for (int n = 0; n < count; n++) {
    float tangents[SPINS], cosines = 1;
    int start = 0;
    for (int i = 0; i < SPINS; i++) {
      Angle kick = angles[kicks[n][i]];
      tangents[i] = kick.s / kick.c, cosines *= kick.c, start |= down[n][i] << i;
    }
    for (int i = 0; i < BLOCKS; i++) phases[i] = (Block){cosines + (Vector){0}};
    for (int i = 0; i < SPINS; i++) add_phase(angles[fields[n][i]], i, -1);
    for (int b = 0; b < BONDS; b++) add_phase(angles[couplings[n][b]], bonds[b][0], bonds[b][1]);
    memset(state, 0, sizeof state);
    state[start / LANES].re[start % LANES] = 1;
    for (int frame = 0; frame < FRAMES; frame++) {
      for (int t = 0; t < STEPS; t++) step(tangents);
      measure(out[n][frame]);
    }
  }
}
