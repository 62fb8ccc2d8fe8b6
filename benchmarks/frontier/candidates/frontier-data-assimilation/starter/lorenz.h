// The model of Lorenz (1996) on a ring of 40 sites, with classical Runge-Kutta. Each vector holds LANES states.
#include <string.h>

enum { SITES = 40 };
#define FORCING 8.0f
#define DT 0.05f

typedef float Vector __attribute__((vector_size(4 * LANES)));

static inline void step(Vector x[SITES]) {
  const float weights[] = {DT / 6, DT / 3, DT / 3, DT / 6}, advances[] = {DT / 2, DT / 2, DT, 0};
  Vector stage[SITES], total[SITES];
  memcpy(stage, x, sizeof stage), memcpy(total, x, sizeof total);
  for (int k = 0; k < 4; k++) {
    Vector first = stage[0], second_left = stage[SITES - 2], left = stage[SITES - 1];
    for (int i = 0; i < SITES; i++) {
      Vector here = stage[i], right = i + 1 < SITES ? stage[i + 1] : first;
      Vector rate = (right - second_left) * left - here + FORCING;
      total[i] += weights[k] * rate, stage[i] = x[i] + advances[k] * rate;
      second_left = left, left = here;
    }
  }
  memcpy(x, total, sizeof total);
}
