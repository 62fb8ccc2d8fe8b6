// Shortest paths through the lattice for all pairs, with 8-bit codes and 16 references at a time.
#include "lattice.h"

namespace {
constexpr int WORDS = BIAS / 4 + (SKIP > 0), DOWN_WORD = DOWN / 4, ACROSS_WORD = ACROSS / 4, BIAS_WORD = WORDS - 1;
constexpr int TOGETHER = SKIP || MATCH <= 8 ? 4 : 2;
constexpr int FAR = 1 << 29;

template <int words> inline I16 dot(I16 sum, const int32_t *x, const I16 *y, bool x_is_signed) {
    UNROLL for (int k = 0; k < words; k++) {
        const I16 word = I16{} + x[k];
        sum = x_is_signed ? _mm512_dpbusd_epi32(sum, y[k], word) : _mm512_dpbusd_epi32(sum, word, y[k]);
    }
    return sum;
}

// Keeps the compiler from reordering sums and minima into a longer chain of dependencies.
inline I16 opaque(I16 value) {
    asm("" : "+v"(value));
    return value;
}

// The cost so far after a vertical or horizontal edge, whose codes start at `word`.
template <int word, bool x_is_signed> inline I16 skip(I16 from, const int32_t *x, const I16 *y) {
    if (!SKIP) return from;
    if (x_is_signed) return dot<SKIP / 4>(from + x[BIAS_WORD], x + word, y + word, true);
    return from + opaque(dot<SKIP / 4>(y[BIAS_WORD], x + word, y + word, false));
}

// Sweeps TOGETHER queries at once, to hide the latency of each.
inline void shortest(const int32_t (*x)[NODES][WORDS], const I16 (*y)[WORDS], float *out, int stride) {
    I16 row[NODES][TOGETHER] ALIGNED;
    const I16 far = I16{} + FAR;
    for (int j = 0; j < NODES; j++)
        UNROLL for (int q = 0; q < TOGETHER; q++)
            row[j][q] = !j ? I16{} : j > last_column(0) ? far : skip<ACROSS_WORD, false>(row[j - 1][q], x[q][0], y[j]);
    for (int i = 1; i < NODES; i += SWEEP) {
        const int first = first_column(i), last = last_column(i);
        int32_t now[TOGETHER][SWEEP][WORDS];
        I16 left[TOGETHER][SWEEP], corner[TOGETHER];
        UNROLL for (int q = 0; q < TOGETHER; q++) {
            memcpy(now[q], x[q][i], sizeof now[q]);
            corner[q] = first ? row[first - 1][q] : far;
            UNROLL for (int r = 0; r < SWEEP; r++) left[q][r] = far;
        }
        _Pragma("clang loop unroll(disable)") for (int j = first; j <= last; j++)
            UNROLL for (int q = 0; q < TOGETHER; q++) {
                I16 up = row[j][q], diagonal = corner[q];
                corner[q] = up;
                UNROLL for (int r = 0; r < SWEEP; r++) {
                    const I16 match = dot<MATCH / 4>(diagonal, now[q][r], y[j], true);
                    const I16 down = skip<DOWN_WORD, true>(up, now[q][r], y[j]);
                    const I16 across = skip<ACROSS_WORD, false>(left[q][r], now[q][r], y[j]);
                    diagonal = left[q][r];
                    up = left[q][r] = SKIP ? vmin(opaque(vmin(match, down)), across) : vmin(vmin(match, across), down);
                }
                row[j][q] = up;
            }
    }
    for (int q = 0; q < TOGETHER; q++) *(F16 *)(out + q * stride) = __builtin_convertvector(row[SEGMENTS][q], F16);
}
}  // namespace

// Quantises encoder outputs of shape (count, NODES, width) to (count, NODES, WORDS).
// The dot product instruction needs one unsigned operand. Where the codes are not so already, 128 is added to it.
// That is made up for in the biases and in `offsets`, which is to be added to each series' path costs.
extern "C" void quantize(const float *codes, int count, int width, int side, float scale, int32_t *out,
                         float *offsets) {
    for (int s = 0; s < count; s++) {
        int offset = 0;
        for (int t = 0; t < NODES; t++, codes += width, out += WORDS) {
            if (!SKIP) {
                const float low = side ? 0 : -127, high = side ? 255 : 127;
                for (int k = 0; k < MATCH; k++)
                    ((uint8_t *)out)[k] = (int)rintf(vmin(vmax(codes[k] * scale, low), high));
                continue;
            }
            int level[BIAS], match = 0, skip = 0;
            for (int k = 0; k < BIAS; k++) level[k] = rintf(vmin(vmax(codes[k] * scale, -127.0f), 127.0f));
            for (int k = 0; k < BIAS; k++) ((uint8_t *)out)[k] = level[k] + ((k < ACROSS) == side ? 128 : 0);
            for (int k = 0; k < MATCH && !side; k++) match += 128 * level[k];
            for (int k = 0; k < SKIP; k++) skip += 128 * level[(side ? ACROSS : DOWN) + k];
            out[BIAS_WORD] = (int)rintf(codes[BIAS] * scale * scale) - skip + match;
            offset -= t ? match : 0;
        }
        offsets[s] = offset;
    }
}

// `references` has shape (groups, NODES, WORDS, 16), and `out` (count, 16 * groups).
extern "C" void all_paths(const int32_t (*queries)[NODES][WORDS], int count, const I16 (*references)[NODES][WORDS],
                          int groups, float *out) {
    I16 y[NODES][WORDS] ALIGNED;
    for (int group = 0; group < groups; group++) {
        memcpy(y, references[group], sizeof y);
        for (int q = 0; q < count; q += TOGETHER)
            shortest(queries + q, y, out + (q * groups + group) * 16, groups * 16);
    }
}
