// A serial ensemble square-root smoother (Whitaker and Hamill 2002), localised in space and in time.
#define LANES 64
#include "../lorenz.h"

enum { REACH = 6, LAG = 12 };

static inline float mean(Vector v) {
#pragma clang fp reassociate(on)
  typedef float Quarter __attribute__((vector_size(LANES)));
  union { Vector whole; Quarter parts[4]; } split = {v};
  Quarter folded = (split.parts[0] + split.parts[1]) + (split.parts[2] + split.parts[3]);
  float sum = 0;
  for (int l = 0; l < LANES / 4; l++) sum += folded[l];
  return sum / LANES;
}

// Moves the sites near an observed one by their regression on it. `spread` is its anomalies over their variance.
static inline void regress(Vector *x, int site, Vector spread, Vector increment, float weight) {
  for (int d = -REACH; d <= REACH; d++) {
    float near = 1 - d * d / ((REACH + 1.0f) * (REACH + 1));
    Vector *target = &x[(site + d + SITES) % SITES];
    *target += weight * near * near * mean(*target * spread) * increment;
  }
}

void smooth(int count, int observations, int frames, const int (*network)[2], const int *wanted,
            const float members[SITES][LANES], const short hundredths[][observations], float out[][frames][SITES]) {
  const float noise = 0.003f;  // the variance that it assumes for an observation's error
  for (int n = 0; n < count; n++) {
    Vector x[SITES], kept[frames][SITES];
    memcpy(x, members, sizeof x);
    for (int t = 0, o = 0; t <= wanted[frames - 1] + LAG; t++, step(x)) {
      for (int f = 0; f < frames; f++)
        if (wanted[f] == t) memcpy(kept[f], x, sizeof x);
      for (; o < observations && network[o][0] == t; o++) {
        int site = network[o][1];
        float centre = mean(x[site]);
        Vector anomalies = x[site] - centre;
        float variance = mean(anomalies * anomalies) + 1e-6f, left = noise / (variance + noise);
        Vector increment = (1 - left) * (hundredths[n][o] / 100.0f - centre) + (__builtin_sqrtf(left) - 1) * anomalies;
        Vector spread = anomalies * (1 / variance);
        regress(x, site, spread, increment, 1);
        for (int f = 0; f < frames; f++)
          if (wanted[f] <= t && t < wanted[f] + LAG)
            regress(kept[f], site, spread, increment, 1 - (t - wanted[f]) / (float)LAG);
      }
    }
    for (int f = 0; f < frames; f++)
      for (int i = 0; i < SITES; i++) out[n][f][i] = mean(kept[f][i]);
  }
}
