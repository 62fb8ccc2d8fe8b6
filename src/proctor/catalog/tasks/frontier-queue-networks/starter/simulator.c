// The exact expected contents of a network's 8 buffers, from the probabilities of all its 4^8 states.
// A state's index has two bits for each buffer. A vector, or block, holds the 16 states of buffers 0 and 1.
#include <stdint.h>
#include <string.h>

enum { BUFFERS = 8, CAPACITY = 3, EVENTS = 16, SHIFTS = 4, FRAMES = 16, TICKS = 8, LANES = 16 };
enum { STATES = 1 << 2 * BUFFERS, BLOCKS = STATES / LANES };

typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4)));

typedef struct {
  int offset;               // what the event adds to a state's index
  Vector leaves, enters;    // 1 in the lanes whose states it can leave, or lead to
  int count;
  uint16_t blocks[BLOCKS];  // those that it changes: 4 * block, + 1 if it can leave it, + 2 if it can lead to it
} Event;

// The margins are zeros, which an event reads where it has no state to come from.
static _Alignas(64) float padded[3 * STATES];
static float *const probability = padded + STATES;
static Event events[EVENTS];

// Says whether `sign` times the change keeps the buffers from `first` to before `last` within their bounds.
static inline int fits(int state, const int8_t *change, int sign, int first, int last) {
  int result = 1;
  for (int b = first; b < last; b++) result &= (unsigned)((state >> 2 * b & 3) + sign * change[b]) <= CAPACITY;
  return result;
}

static void plan(Event *event, const int8_t *change) {
  uint8_t flags[BLOCKS];
  event->offset = event->count = 0;
  for (int b = 0; b < BUFFERS; b++) event->offset += change[b] * (1 << 2 * b);
  for (int l = 0; l < LANES; l++) {
    event->leaves[l] = fits(l, change, 1, 0, 2);
    event->enters[l] = fits(l, change, -1, 0, 2);
  }
  for (int i = 0; i < BLOCKS; i++)
    flags[i] = fits(i * LANES, change, 1, 2, BUFFERS) + 2 * fits(i * LANES, change, -1, 2, BUFFERS);
  // In this order, a block is read before it is overwritten.
  for (int i = 0; i < BLOCKS; i++) {
    int block = event->offset > 0 ? BLOCKS - 1 - i : i;
    event->blocks[event->count] = 4 * block + flags[block];
    event->count += flags[block] != 0;
  }
}

static void apply(const Event *event, float chance) {
  const Vector zero = {0}, stays[] = {zero + 1, 1 - chance * event->leaves}, comes[] = {zero, chance * event->enters};
  const float *source = probability - event->offset;
  for (int i = 0, count = event->count; i < count; i++) {
    int entry = event->blocks[i], at = (entry >> 2) * LANES;
    Vector *here = (Vector *)(probability + at);
    *here = *here * stays[entry & 1] + *(const Vector *)(source + at) * comes[entry >> 1 & 1];
  }
}

// Sums out one buffer after another, from the last.
static void measure(float *means) {
  static Vector folded[BLOCKS / 4];
  const Vector *from = (const Vector *)probability;
  double sums[BUFFERS] = {0}, whole = 0;
  for (int b = BUFFERS - 1, n = BLOCKS / 4; b >= 2; b--, n /= 4, from = folded) {
    Vector sum = {0};
    for (int i = 0; i < n; i++) {
      sum += from[n + i] + 2 * from[2 * n + i] + 3 * from[3 * n + i];
      folded[i] = from[i] + from[n + i] + from[2 * n + i] + from[3 * n + i];
    }
    for (int l = 0; l < LANES; l++) sums[b] += sum[l];
  }
  for (int l = 0; l < LANES; l++) whole += from[0][l], sums[0] += l % 4 * from[0][l], sums[1] += l / 4 * from[0][l];
  for (int b = 0; b < BUFFERS; b++) means[b] = sums[b] / whole;
}

// Each place of a buffer is taken independently, with the buffer's percentage.
static void begin(const uint8_t *fill) {
  probability[0] = 1;
  for (int b = 0, n = 1; b < BUFFERS; b++, n *= 4) {
    float p = fill[b] / 100.0f, q = 1 - p, shares[] = {q * q * q, 3 * p * q * q, 3 * p * p * q, p * p * p};
    for (int jobs = CAPACITY; jobs >= 0; jobs--)
      for (int i = 0; i < n; i++) probability[jobs * n + i] = probability[i] * shares[jobs];
  }
}

void simulate(int count, const int8_t changes[][EVENTS][BUFFERS], const uint8_t chances[][SHIFTS][EVENTS],
              const uint8_t fill[][BUFFERS], float out[][FRAMES][BUFFERS]) {
  for (int n = 0; n < count; n++) {
    for (int e = 0; e < EVENTS; e++) plan(&events[e], changes[n][e]);
    begin(fill[n]);
    for (int frame = 0; frame < FRAMES; frame++) {
      for (int tick = 0; tick < TICKS; tick++)
        for (int e = 0; e < EVENTS; e++) apply(&events[e], chances[n][frame * SHIFTS / FRAMES][e] / 100.0f);
      measure(out[n][frame]);
    }
  }
}
