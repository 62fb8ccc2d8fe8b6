// Shortest paths through the lattice and their gradients, for a training block of BLOCK x BLOCK pairs.
#include "lattice.h"

namespace {
constexpr int BLOCK = 32;
struct Moves { uint16_t down, across; };  // one bit for each lane
Moves moves[BLOCK][BLOCK / 16][NODES][NODES];

template <int size> inline F16 dot(F16 sum, const float *x, const F16 *y) {
    UNROLL for (int k = 0; k < size; k++) sum += x[k] * y[k];
    return sum;
}

template <int size> inline void accumulate(float *__restrict into, const float *__restrict from, float weight) {
    for (int k = 0; k < size; k++) into[k] += weight * from[k];
}
}  // namespace

// Codes have shape (BLOCK, NODES, CODE). The paths are remembered for `backward`.
extern "C" void forward(const float *queries, const float *references, float *out) {
    static F16 y[NODES][CODE] ALIGNED;
    const F16 far = F16{} + 1e30f;
    for (int group = 0; group < BLOCK / 16; group++) {
        for (int lane = 0; lane < 16; lane++)
            for (int k = 0; k < NODES * CODE; k++)
                ((float *)y)[k * 16 + lane] = references[(group * 16 + lane) * NODES * CODE + k];
        for (int q = 0; q < BLOCK; q++) {
            F16 row[NODES] ALIGNED;
            for (F16 &each : row) each = far;
            for (int i = 0; i < NODES; i++) {
                float x[CODE];
                memcpy(x, queries + (q * NODES + i) * CODE, sizeof x);
                const int first = first_column(i), last = last_column(i);
                F16 left = far, corner = first && first != first_column(i - 1) ? row[first - 1] : far;
                for (int j = first; j <= last; j++) {
                    const F16 match = corner + dot<MATCH>(F16{}, x, y[j]);
                    const F16 down = row[j] + dot<SKIP>(F16{} + x[BIAS], x + DOWN, y[j] + DOWN);
                    const F16 across = left + dot<SKIP>(y[j][BIAS], x + ACROSS, y[j] + ACROSS);
                    const F16 above = vmin(match, down);
                    moves[q][group][i][j] = {_mm512_cmplt_ps_mask(down, match), _mm512_cmplt_ps_mask(across, above)};
                    corner = row[j];
                    row[j] = left = i + j ? vmin(above, across) : F16{};
                }
            }
            *(F16 *)(out + q * BLOCK + group * 16) = row[SEGMENTS];
        }
    }
}

// Adds the gradients of sum(weights * out) to the last two arguments.
extern "C" void backward(const float *queries, const float *references, const float *weights, float *query_slopes,
                         float *reference_slopes) {
    for (int q = 0; q < BLOCK; q++)
        for (int r = 0; r < BLOCK; r++) {
            const float weight = weights[q * BLOCK + r];
            for (int i = SEGMENTS, j = SEGMENTS; i + j;) {
                const Moves move = moves[q][r / 16][i][j];
                const int at_x = (q * NODES + i) * CODE, at_y = (r * NODES + j) * CODE;
                const float *x = queries + at_x, *y = references + at_y;
                float *dx = query_slopes + at_x, *dy = reference_slopes + at_y;
                if (move.across >> r % 16 & 1) {
                    accumulate<SKIP>(dx + ACROSS, y + ACROSS, weight);
                    accumulate<SKIP>(dy + ACROSS, x + ACROSS, weight);
                    dy[BIAS] += weight, j--;
                } else if (move.down >> r % 16 & 1) {
                    accumulate<SKIP>(dx + DOWN, y + DOWN, weight);
                    accumulate<SKIP>(dy + DOWN, x + DOWN, weight);
                    dx[BIAS] += weight, i--;
                } else {
                    accumulate<MATCH>(dx, y, weight), accumulate<MATCH>(dy, x, weight);
                    i--, j--;
                }
            }
        }
}
