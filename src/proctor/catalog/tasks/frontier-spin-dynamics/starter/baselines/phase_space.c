// The discrete truncated Wigner approximation (Schachenmayer, Pikovski and Rey 2015): the mean of classical spins
// whose sideways components start at random signs. A vector holds the trajectories.
enum { SPINS = 16, BONDS = 24, FRAMES = 12, STEPS = 4, LANES = 32 };

typedef float Vector __attribute__((vector_size(4 * LANES)));
typedef struct { float c, s; } Angle;

static inline float twice(unsigned char code) { return (code - 128) / 200.0f; }

void simulate(int count, const Angle *angles, const int (*bonds)[2], const unsigned char couplings[][BONDS],
              const unsigned char fields[][SPINS], const unsigned char kicks[][SPINS],
              const unsigned char down[][SPINS], float out[][FRAMES][SPINS]) {
  Vector signs[LANES];  // orthogonal patterns, which are less noisy than random ones
  for (int i = 0; i < LANES; i++)
    for (int l = 0; l < LANES; l++) signs[i][l] = 1 - 2 * __builtin_parity((i ? i : 7) & l);
  for (int n = 0; n < count; n++) {
    Vector x[SPINS], y[SPINS], z[SPINS], turn[SPINS];
    for (int i = 0; i < SPINS; i++)
      x[i] = signs[i], y[i] = signs[SPINS + (5 * i + 3) % SPINS], z[i] = (Vector){0} + (1 - 2.0f * down[n][i]);
    for (int frame = 0; frame < FRAMES; frame++) {
      for (int t = 0; t < STEPS; t++) {
        for (int i = 0; i < SPINS; i++) turn[i] = (Vector){0} + twice(fields[n][i]);
        for (int b = 0; b < BONDS; b++) {
          float coupling = twice(couplings[n][b]);
          turn[bonds[b][0]] += coupling * z[bonds[b][1]], turn[bonds[b][1]] += coupling * z[bonds[b][0]];
        }
        for (int i = 0; i < SPINS; i++) {
          Vector half = turn[i] * (0.5f + turn[i] * turn[i] * (1 / 24.0f));  // about the tangent of half the turn
          Vector scale = 2 / (1 + half * half), c = scale - 1, s = scale * half, side = s * x[i] + c * y[i];
          Angle kick = angles[kicks[n][i]];
          float cosine = 2 * kick.c * kick.c - 1, sine = 2 * kick.c * kick.s;
          x[i] = c * x[i] - s * y[i], y[i] = cosine * side - sine * z[i], z[i] = sine * side + cosine * z[i];
        }
      }
      for (int i = 0; i < SPINS; i++) {
        float sum = 0;
        for (int l = 0; l < LANES; l++) sum += z[i][l];
        out[n][frame][i] = sum / LANES;
      }
    }
  }
}
