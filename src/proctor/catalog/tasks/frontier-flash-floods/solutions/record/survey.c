// Runs the simulator, and records whole grids instead of gauges. Used in training only.
#include "simulator.c"

// Writes each frame's depths and its eastward and southward discharges, for one storm.
void survey(const float *terrain, const unsigned char rain[PERIODS][ZONES][ZONES],
            const unsigned char infiltration[ZONES][ZONES], const unsigned char roughness[ZONES][ZONES],
            float out[FRAMES][3][CELLS]) {
  simulate(0, terrain, 0, 0, 0, 0, 0);  // sets up the bed
  memset(grids, 0, 5 * sizeof grids[0]);
  for (int frame = 0; frame < FRAMES; frame++) {
    for (int i = 0; i < CELLS; i++) {
      int y = i / SIDE / ZONE, x = i % SIDE / ZONE;
      gain[i] = ((frame < PERIODS ? rain[frame][y][x] : 0) - infiltration[y][x]) * (DT / 3.6e6f);
      friction[i] = roughness[y][x] * (4 * DX / 8 / 100);
    }
    for (int t = 0; t < STEPS; t++) step(t & 1);
    const float *fields[] = {depth, east[0], south[0]};
    for (int k = 0; k < 3; k++) memcpy(out[frame][k], fields[k], sizeof out[frame][k]);
  }
}
