// The learned alignment lattice. Build with -DSEGMENTS, -DMATCH, -DSKIP and -DBAND.
//
// Node (i, j) has consumed i query segments and j reference segments. With x and y the codes of tokens i and j,
//   a diagonal edge into it costs  x.match . y.match
//   a vertical edge costs          x.down . y.down + x.bias
//   a horizontal edge costs        x.across . y.across + y.bias
// With SKIP = 0 only diagonal edges cost anything, and the references' codes are non-negative.
#pragma once
#include "simd.h"

constexpr int NODES = SEGMENTS + 1;
constexpr int DOWN = MATCH, ACROSS = MATCH + SKIP, BIAS = MATCH + 2 * SKIP, CODE = BIAS + 1;
constexpr int SWEEP = SKIP ? 1 : 2;  // rows that share one range of columns

// Row i holds the columns from first_column(i) to last_column(i).
constexpr int sweep_start(int i) { return i ? (i - 1) / SWEEP * SWEEP : 0; }
constexpr int first_column(int i) { return sweep_start(i) + 1 > BAND ? sweep_start(i) + 1 - BAND : 0; }
constexpr int last_column(int i) {
    return sweep_start(i) + SWEEP + BAND < SEGMENTS ? sweep_start(i) + SWEEP + BAND : SEGMENTS;
}
