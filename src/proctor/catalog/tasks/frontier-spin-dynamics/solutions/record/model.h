// The data that the stages of the estimator share. tuning.py and rater.py mirror Settings, and candidates.py Lattice.
#pragma once
#include "vector.h"

enum { SPINS = 16, BONDS = 24, FRAMES = 12, DEGREE = 4, QUBITS = 12, OMITTED = SPINS - QUBITS, CANDIDATES = 256 };
enum { CLUSTERS = 4 };  // at most
enum { EDGE_INPUTS = 14, RATER_WIDTH = 16 };

// The constants that train.py tunes.
typedef struct {
  float kick_shift, coupling_shift, field_shift, tilt, tilt_phase, gradient, damping, first_gradient;  // the long step
  // the clusters' edges
  float mean_field, feedback, nudge, cut_kick, cut_field, column_gain, row_gain, weight_floor;
  float rater_first[RATER_WIDTH][EDGE_INPUTS], rater_bias[RATER_WIDTH], rater_last[RATER_WIDTH][2], rater_offset[2];
  float far_link, background, floor;  // these and the rater predict a cluster's errors
} Settings;

typedef struct {
  int32_t bonds[2][32];                     // each end of each bond, as 16 d + spin for the spin's neighbour d
  int32_t neighbours[DEGREE][SPINS];        // padded with the spin itself
  int32_t neighbour_bonds[DEGREE][SPINS];   // padded with BONDS
  int32_t omitted[OMITTED][CANDIDATES];     // the spins that each candidate cluster leaves out
  int32_t inner_bonds[OMITTED][CANDIDATES]; // the bonds among those, padded with BONDS
} Lattice;

typedef struct {
  Ints neighbours[DEGREE];
  Floats couplings[DEGREE];  // to each neighbour
  Floats field, kick, start, coupling_squares;
} Magnet;

// A choice of 12 spins, and a guess of the error that it makes on each spin.
typedef struct {
  uint16_t members;
  Floats error;
} Choice;

// For each spin, the sum over its neighbours of weight times value.
INLINE Floats neighbour_sum(const Magnet *m, const Floats *weights, Floats values) {
  Floats sum = {0};
  UNROLL for (int d = 0; d < DEGREE; d++) sum += weights[d] * pick(values, m->neighbours[d]);
  return sum;
}
