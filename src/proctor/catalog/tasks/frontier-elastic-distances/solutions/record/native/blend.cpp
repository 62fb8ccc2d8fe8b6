// Nearest neighbours, and blending of a matrix's rows or columns. Sizes are multiples of 16.
#include "simd.h"

// `groups` holds the same points, with shape (count / 16, dimensions, 16). Row p of `out` starts with p itself.
extern "C" void nearest(const float *points, const F16 *groups, int count, int dimensions, int wanted, int32_t *out) {
    for (int p = 0; p < count; p++, points += dimensions, out += wanted) {
        float best[wanted];
        for (int k = 0; k < wanted; k++) best[k] = k ? 1e30f : -1, out[k] = p;
        for (int group = 0; group < count / 16; group++) {
            F16 parts[4] = {};
            for (int d = 0; d < dimensions; d += 4)
                UNROLL for (int k = 0; k < 4; k++) {
                    const F16 gap = groups[group * dimensions + d + k] - points[d + k];
                    parts[k] += gap * gap;
                }
            const F16 sums = parts[0] + parts[1] + parts[2] + parts[3];
            for (unsigned near = _mm512_cmplt_ps_mask(sums, F16{} + best[wanted - 1]); near; near &= near - 1) {
                const int lane = __builtin_ctz(near), other = group * 16 + lane;
                if (other == p || sums[lane] >= best[wanted - 1]) continue;
                int k = wanted - 1;
                for (; best[k - 1] > sums[lane]; k--) best[k] = best[k - 1], out[k] = out[k - 1];
                best[k] = sums[lane], out[k] = other;
            }
        }
    }
}

// Line i of the square matrix becomes the sum over k of weights[i][k] times line sources[i][k].
extern "C" void blend(float *matrix, int axis, int size, int terms, const int32_t *sources, const float *weights) {
    F16 strip[size] ALIGNED;
    for (int across = 0; across < size; across += 16) {
        auto place = [&](int line, int k) {
            return (F16 *)(matrix + (axis ? (across + k) * size + line : (line + k) * size + across));
        };
        F16 tile[16];
        for (int line = 0; line < size; line += 16) {
            UNROLL for (int k = 0; k < 16; k++) tile[k] = *place(line, k);
            if (axis) transpose(tile);
            memcpy(strip + line, tile, sizeof tile);
        }
        for (int line = 0; line < size; line += 16) {
            UNROLL for (int k = 0; k < 16; k++) tile[k] = F16{};
            for (int term = 0; term < terms; term++)
                UNROLL for (int k = 0; k < 16; k++) {
                    const int at = (line + k) * terms + term;
                    tile[k] += weights[at] * strip[sources[at]];
                }
            if (axis) transpose(tile);
            UNROLL for (int k = 0; k < 16; k++) *place(line, k) = tile[k];
        }
    }
}
