// The acoustic wave equation by finite differences, of the fourth order in space and the second in time.
// The medium's edges continue into a margin that absorbs the waves.
enum { SIZE = 64, MARGIN = 16, SIDE = SIZE + 2 * MARGIN, SHOTS = 4, RECEIVERS = 32, SAMPLES = 96, STEPS = 6 };
enum { LANES = 16, CELLS = SIDE * SIDE, HALO = 2 * SIDE };

#define SECONDS_PER_METRE (0.00125f / 10)  // a time step over a cell's width
#define REST 1e-12f                        // not 0, near which some processors are slow

typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4)));

// The rows lie end to end, so a wave that crosses one side's margin enters the other's.
static _Alignas(64) float fields[2][CELLS + 2 * HALO], courant[CELLS], keep[CELLS];

static inline Vector load(const float *at) { return *(const Vector *)at; }
static inline int inside(int i) { return i < MARGIN ? 0 : i < MARGIN + SIZE ? i - MARGIN : SIZE - 1; }
static inline int cell(const int place[2]) { return (place[0] + MARGIN) * SIDE + place[1] + MARGIN; }

// Overwrites the earlier field with the next one.
static void step(const float *restrict now, float *restrict other) {
  for (int i = 0; i < CELLS; i += LANES) {
    const float *u = now + i;
    Vector near = (load(u - 1) + load(u + 1)) + (load(u - SIDE) + load(u + SIDE));
    Vector far = (load(u - 2) + load(u + 2)) + (load(u - 2 * SIDE) + load(u + 2 * SIDE));
    Vector laplacian = 16 * near - far - 60 * load(u);  // times 12
    *(Vector *)(other + i) = load(u) + load(keep + i) * (load(u) - load(other + i) + load(courant + i) * laplacian);
  }
}

void simulate(int count, const float speeds[][SIZE][SIZE], const float *wavelet, const int (*sources)[2],
              const int (*receivers)[2], float traces[][SHOTS][RECEIVERS][SAMPLES]) {
  for (int n = 0; n < count; n++) {
    for (int z = 0; z < SIDE; z++)
      for (int x = 0; x < SIDE; x++) {
        float c = speeds[n][inside(z)][inside(x)] * SECONDS_PER_METRE;
        int dz = z - MARGIN - inside(z), dx = x - MARGIN - inside(x);
        courant[z * SIDE + x] = c * c / 12;
        keep[z * SIDE + x] = 1 - 0.6f * c * (dz * dz + dx * dx) / (MARGIN * MARGIN);
      }
    for (int shot = 0; shot < SHOTS; shot++) {
      for (int i = 0; i < CELLS + 2 * HALO; i++) fields[0][i] = fields[1][i] = REST;
      for (int t = 0; t < SAMPLES * STEPS; t++) {
        float *next = fields[~t & 1] + HALO;
        step(fields[t & 1] + HALO, next);
        next[cell(sources[shot])] += wavelet[t];
        if (t % STEPS == STEPS - 1)
          for (int r = 0; r < RECEIVERS; r++) traces[n][shot][r][t / STEPS] = next[cell(receivers[r])];
      }
    }
  }
}
