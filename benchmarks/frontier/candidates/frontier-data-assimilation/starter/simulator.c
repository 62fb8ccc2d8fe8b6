// Runs the model from each start for `skipped` steps, and then writes `kept` states, one step apart.
#define LANES 16
#include "lorenz.h"

void simulate(int count, int skipped, int kept, const float start[][SITES], float out[][kept][SITES]) {
  for (int first = 0; first < count; first += LANES) {
    int lanes = count - first < LANES ? count - first : LANES;
    Vector x[SITES] = {0};
    for (int l = 0; l < lanes; l++)
      for (int i = 0; i < SITES; i++) x[i][l] = start[first + l][i];
    for (int t = 0; t < skipped; t++) step(x);
    for (int t = 0; t < kept; t++, step(x))
      for (int l = 0; l < lanes; l++)
        for (int i = 0; i < SITES; i++) out[first + l][t][i] = x[i][l];
  }
}
