// Training labels: the exact joint distribution of every pair of buffers, from all 4^8 states.
// A vector holds buffers 0 and 1. Runs of events that spare two other buffers are applied in tiles that fit L1.
#include <immintrin.h>
#include <stdint.h>
#include <string.h>

typedef float V __attribute__((vector_size(64)));
static const int STRIDE[8] = {0, 0, 1, 4, 17, 69, 277, 1109};  // padded against cache conflicts
static V state[4440];

// An event moves probability along chains of up to four vectors, `step` apart.
struct Event {
  V leaves, enters;
  int source[16], step, count[5], start[5][256];
};
struct Run { int first, last, outer[2]; };

static int address(int index) {
  int at = 0;
  for (int b = 2; b < 8; b++) at += (index >> 2 * (b - 2) & 3) * STRIDE[b];
  return at;
}

static void plan(Event &e, const int8_t *change, const int *outer) {
  memset(&e, 0, sizeof e);
  for (int l = 0; l < 16; l++) {
    e.leaves[l] = unsigned(l % 4 + change[0]) < 4 && unsigned(l / 4 + change[1]) < 4;
    e.enters[l] = unsigned(l % 4 - change[0]) < 4 && unsigned(l / 4 - change[1]) < 4;
    e.source[l] = (l - change[0] - 4 * change[1]) & 15;
  }
  for (int b = 2; b < 8; b++) e.step += change[b] * STRIDE[b];
  for (int i = 0; i < 256; i++) {
    int at = 0, ahead = 3, behind = 3;
    for (int b = 2, rest = i; b < 8; b++) {
      if (b == outer[0] || b == outer[1]) continue;
      int jobs = rest & 3, room = change[b] > 0 ? 3 - jobs : jobs;
      rest >>= 2, at += jobs * STRIDE[b];
      if (change[b] && room < ahead) ahead = room;
      if (change[b] && 3 - room < behind) behind = 3 - room;
    }
    int length = !e.step ? 1 : !behind && ahead ? ahead + 1 : 0;
    e.start[length][e.count[length]++] = at;
  }
}

template <int L> static inline void chains(V *tile, const Event &e, float chance) {
  const V stay = 1 - chance * e.leaves, come = chance * e.enters;
  const __m512i source = _mm512_loadu_si512(e.source);
  const long step = e.step;
  for (int i = 0, n = e.count[L]; i < n; i++) {
    V *at = tile + e.start[L][i], x[L];
    for (int j = 0; j < L; j++) x[j] = at[j * step];
    at[0] = L > 1 ? x[0] * stay : x[0] * stay + come * _mm512_permutexvar_ps(source, x[0]);
    for (int j = 1; j < L; j++)
      at[j * step] = (j < L - 1 ? x[j] * stay : x[j]) + come * _mm512_permutexvar_ps(source, x[j - 1]);
  }
}

// Writes the blocks (i, j), i < j, in that order.
static void measure(float (*out)[16]) {
  V table[3][256] = {}, single[8][4] = {}, pair[8][8][16] = {};
  for (int high = 0; high < 256; high++) {
    const V *from = state + address(16 * high);
    for (int low = 0; low < 16; low++)
      table[0][high % 16 * 16 + low] += from[low], table[1][high / 16 * 16 + low] += from[low], table[2][high] += from[low];
  }
  const int buffers[3][4] = {{2, 3, 4, 5}, {2, 3, 6, 7}, {4, 5, 6, 7}};
  for (int t = 0; t < 3; t++)
    for (int a = 0; a < 4; a++)
      for (int b = a + 1; b < 4; b++) {
        V *sum = pair[buffers[t][a]][buffers[t][b]];
        memset(sum, 0, 16 * sizeof(V));
        for (int i = 0; i < 256; i++) sum[(i >> 2 * a & 3) * 4 + (i >> 2 * b & 3)] += table[t][i];
      }
  for (int b = 2; b < 8; b++)
    for (int i = 0; i < 16; i++) single[b][b < 7 ? i / 4 : i % 4] += pair[b < 7 ? b : 6][7][i];
  V all = single[2][0] + single[2][1] + single[2][2] + single[2][3];
  float scale = 1 / _mm512_reduce_add_ps(all);
  for (int i = 0; i < 8; i++)
    for (int j = i + 1; j < 8; j++, out++)
      for (int a = 0; a < 4; a++)
        for (int c = 0; c < 4; c++) {
          float sum = i > 1 ? _mm512_reduce_add_ps(pair[i][j][4 * a + c]) : j == 1 ? all[a + 4 * c] : 0;
          for (int k = 0; k < 4 && i < 2 && j > 1; k++) sum += single[j][c][i ? 4 * a + k : a + 4 * k];
          (*out)[4 * a + c] = sum * scale;
        }
}

extern "C" void solve(int count, const int8_t changes[][16][8], const uint8_t chances[][4][16], const uint8_t fill[][8],
                      float out[][16][28][16]) {
  static Event events[16];
  _mm_setcsr(_mm_getcsr() | 0x8040);
  for (int n = 0; n < count; n++) {
    Run runs[16];
    int total = 0;
    for (int e = 0; e < 16; total++) {
      Run &run = runs[total];
      int spared = 0xfc;
      for (run.first = e; e < 16; e++) {
        int next = spared;
        for (int b = 0; b < 8; b++) next &= ~((changes[n][e][b] != 0) << b);
        if (__builtin_popcount(next) < 2) break;
        spared = next;
      }
      run.last = e;
      for (int &b : run.outer) b = 31 - __builtin_clz(spared), spared ^= 1 << b;
      for (int i = run.first; i < e; i++) plan(events[i], changes[n][i], run.outer);
    }
    float share[8][4];
    for (int b = 0; b < 8; b++) {
      float p = fill[n][b] / 100.f, q = 1 - p;
      share[b][0] = q * q * q, share[b][1] = 3 * p * q * q, share[b][2] = 3 * p * p * q, share[b][3] = p * p * p;
    }
    V lanes;
    for (int l = 0; l < 16; l++) lanes[l] = share[0][l % 4] * share[1][l / 4];
    for (int i = 0; i < 4096; i++) {
      float product = 1;
      for (int b = 2; b < 8; b++) product *= share[b][i >> 2 * (b - 2) & 3];
      state[address(i)] = product * lanes;
    }
    for (int tick = 0; tick < 128; tick++) {
      for (const Run *run = runs; run < runs + total; run++)
        for (int t = 0; t < 16; t++) {
          V *tile = state + t / 4 * STRIDE[run->outer[0]] + t % 4 * STRIDE[run->outer[1]];
          for (int e = run->first; e < run->last; e++) {
            float p = chances[n][tick / 32][e] / 100.f;
            chains<1>(tile, events[e], p), chains<2>(tile, events[e], p);
            chains<3>(tile, events[e], p), chains<4>(tile, events[e], p);
          }
        }
      if (tick % 8 == 7) measure(out[n][tick / 8]);
    }
  }
}
