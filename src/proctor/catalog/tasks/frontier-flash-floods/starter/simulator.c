// Rain that runs off a terrain: the local inertial form of the shallow-water equations (Bates, Horritt and
// Fewtrell 2010), with implicit Darcy-Weisbach friction. Water that reaches the outermost cells leaves.
#include <string.h>

enum { SIDE = 96, CELLS = SIDE * SIDE, ZONES = 4, ZONE = SIDE / ZONES, GAUGES = 16, LANES = 16 };
enum { PERIODS = 8, FRAMES = 16, STEPS = 90 };  // a period of rain lasts as long as a frame

#define DT 5.0f
#define DX 30.0f
#define GRAVITY 9.81f
#define DEEPEST 1.5f  // no more of the depth flows, which keeps the steps stable
#define CALM 0.9f     // the share of a face's discharge that is its own, and not its neighbours'

typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4)));

// A discharge is stored as the depth that it moves in a step, into its cell from the one to the west or north.
// Each grid has a row of zeros before and after it.
static _Alignas(64) float grids[9][CELLS + 2 * SIDE];
#define GRID(i) (grids[i] + SIDE)
static float *const depth = GRID(0), *const east[] = {GRID(1), GRID(2)}, *const south[] = {GRID(3), GRID(4)};
static float *const bed = GRID(5), *const land = GRID(6), *const gain = GRID(7), *const friction = GRID(8);

static inline Vector load(const float *at) { return *(const Vector *)at; }
static inline Vector max(Vector a, Vector b) { return __builtin_elementwise_max(a, b); }
static inline Vector min(Vector a, Vector b) { return __builtin_elementwise_min(a, b); }

static inline Vector discharge(const float *old, int i, int back) {
  const Vector zero = {0};
  const float *h = depth + i, *z = bed + i;
  Vector rise = load(z) - load(z - back), here = load(h), there = load(h - back);
  Vector flowing = min(max(max(here + min(rise, zero), there - max(rise, zero)), zero + 1e-6f), zero + DEEPEST);
  Vector pushed = CALM * load(old + i) + (1 - CALM) / 2 * (load(old + i - back) + load(old + i + back)) -
                  GRAVITY * DT * DT / (DX * DX) * flowing * (rise + (here - there));
  Vector drag = load(friction + i) * __builtin_elementwise_abs(pushed);
  Vector moved = 2 * pushed * flowing / (flowing + __builtin_elementwise_sqrt(flowing * flowing + drag));
  return max(min(moved, 0.25f * there), -0.25f * here);
}

static void step(int now) {
  const Vector zero = {0};
  float *across = east[!now], *down = south[!now];
  for (int i = 0; i < CELLS; i += LANES) {
    *(Vector *)(across + i) = discharge(east[now], i, 1);
    *(Vector *)(down + i) = discharge(south[now], i, SIDE);
  }
  for (int i = 0; i < CELLS; i += LANES) {
    Vector net = (load(across + i) - load(across + i + 1)) + (load(down + i) - load(down + i + SIDE));
    *(Vector *)(depth + i) = max(load(depth + i) + net + load(gain + i), zero) * load(land + i);
  }
}

// Rain and infiltration are in millimetres an hour. Roughness is the Darcy-Weisbach factor in hundredths.
void simulate(int count, const float *terrain, const int *gauges, const unsigned char rain[][PERIODS][ZONES][ZONES],
              const unsigned char infiltration[][ZONES][ZONES], const unsigned char roughness[][ZONES][ZONES],
              float out[][FRAMES][GAUGES]) {
  memcpy(bed, terrain, CELLS * sizeof(float));
  for (int i = 0; i < CELLS; i++) land[i] = i / SIDE % (SIDE - 1) && i % SIDE % (SIDE - 1);
  for (int n = 0; n < count; n++) {
    memset(grids, 0, 5 * sizeof grids[0]);  // the depth and the discharges
    for (int frame = 0; frame < FRAMES; frame++) {
      for (int i = 0; i < CELLS; i++) {
        int y = i / SIDE / ZONE, x = i % SIDE / ZONE;
        gain[i] = ((frame < PERIODS ? rain[n][frame][y][x] : 0) - infiltration[n][y][x]) * (DT / 3.6e6f);
        friction[i] = roughness[n][y][x] * (4 * DX / 8 / 100);
      }
      for (int t = 0; t < STEPS; t++) step(t & 1);
      for (int g = 0; g < GAUGES; g++) out[n][frame][g] = depth[gauges[g]];
    }
  }
}
