// Follows each buffer's own distribution, as if the buffers were independent. Each vector holds 16 networks.
#include <stdint.h>

enum { BUFFERS = 8, EVENTS = 16, SHIFTS = 4, FRAMES = 16, TICKS = 8, LANES = 16 };

typedef float Vector __attribute__((vector_size(4 * LANES)));

// `takes` and `gives` are 1 for the buffers that lose or gain a job.
static inline void apply(Vector p[BUFFERS][4], const Vector *takes, const Vector *gives, Vector chance) {
  Vector allows[BUFFERS];
  for (int b = 0; b < BUFFERS; b++) {
    allows[b] = 1.000001f - takes[b] * p[b][0] - gives[b] * p[b][3];
    chance *= allows[b];
  }
  for (int b = 0; b < BUFFERS; b++) {
    Vector rate = chance / allows[b], up = rate * gives[b], down = rate * takes[b], flows[3];
    for (int j = 0; j < 3; j++) flows[j] = up * p[b][j] - down * p[b][j + 1];
    for (int j = 0; j < 3; j++) p[b][j] -= flows[j], p[b][j + 1] += flows[j];
  }
}

void simulate(int count, const int8_t changes[][EVENTS][BUFFERS], const uint8_t chances[][SHIFTS][EVENTS],
              const uint8_t fill[][BUFFERS], float out[][FRAMES][BUFFERS]) {
  for (int first = 0; first < count; first += LANES) {
    Vector p[BUFFERS][4], takes[EVENTS][BUFFERS], gives[EVENTS][BUFFERS], chance[SHIFTS][EVENTS];
    for (int l = 0; l < LANES; l++) {
      int n = first + l < count ? first + l : first;
      for (int b = 0; b < BUFFERS; b++) {
        float f = fill[n][b] / 100.0f, g = 1 - f;
        p[b][0][l] = g * g * g, p[b][1][l] = 3 * f * g * g, p[b][2][l] = 3 * f * f * g, p[b][3][l] = f * f * f;
        for (int e = 0; e < EVENTS; e++) takes[e][b][l] = changes[n][e][b] < 0, gives[e][b][l] = changes[n][e][b] > 0;
      }
      for (int s = 0; s < SHIFTS; s++)
        for (int e = 0; e < EVENTS; e++) chance[s][e][l] = chances[n][s][e] / 100.0f;
    }
    for (int frame = 0; frame < FRAMES; frame++) {
      for (int tick = 0; tick < TICKS; tick++)
        for (int e = 0; e < EVENTS; e++) apply(p, takes[e], gives[e], chance[frame * SHIFTS / FRAMES][e]);
      for (int b = 0; b < BUFFERS; b++) {
        Vector mean = p[b][1] + 2 * p[b][2] + 3 * p[b][3];
        for (int l = 0; l < LANES && first + l < count; l++) out[first + l][frame][b] = mean[l];
      }
    }
  }
}
