// The encoder, a residual convolutional network over tokens, and its gradients. Products are in bfloat16.
#include "lattice.h"

namespace {
constexpr int FEATURES = 48, WIDTH = 64, DEPTH = 5, VECTORS = WIDTH / 16;
constexpr int DILATIONS[DEPTH] = {1, 1, 2, 4, 1};
constexpr int MARGIN = 4, TILE = 4, ROWS = (NODES + TILE - 1) / TILE * TILE, BLOCK = 32;
constexpr float LEAK = 0.25f;

struct Row {
    F16 part[VECTORS];
    float operator[](int k) const { return ((const float *)part)[k]; }
};
#define EACH UNROLL for (int v = 0; v < VECTORS; v++)

// The layout of network.SHAPES.
struct Parameters {
    Row embed[FEATURES], embed_bias;
    struct { Row taps[3][WIDTH], context[WIDTH], bias, project[WIDTH]; } blocks[DEPTH];
    struct { Row matrix[WIDTH], bias; } heads[2];
};

// Two bfloat16 in each word: one from each of two rows.
struct ALIGNED Pairs { I16 part[VECTORS]; };

inline I16 interleave(F16 low, F16 high) {
    return (I16)_mm512_srli_epi32((I16)low + 0x8000, 16) | (((I16)high + 0x8000) & (int)0xffff0000);
}

struct Matrix {
    Pairs straight[WIDTH / 2], transposed[WIDTH / 2];
    void pack(const Row *rows, int count = WIDTH) {
        Row flipped[WIDTH] = {};
        for (int a = 0; a < count; a++)
            for (int b = 0; b < WIDTH; b++) ((float *)&flipped[b])[a] = rows[a][b];
        for (int k = 0; k < count; k += 2)
            EACH straight[k / 2].part[v] = interleave(rows[k].part[v], rows[k + 1].part[v]);
        for (int k = 0; k < WIDTH; k += 2)
            EACH transposed[k / 2].part[v] = interleave(flipped[k].part[v], flipped[k + 1].part[v]);
    }
};

// A row of bfloat16 for each token, with zeros all around.
struct ALIGNED Tokens {
    int32_t words[MARGIN + ROWS + MARGIN][WIDTH / 2];
    const int32_t *at(int token) const { return words[MARGIN + token]; }
    void store(const Row *rows) {
        for (int t = 0; t < NODES; t++)
            for (int v = 0; v < VECTORS; v += 2)
                *(I16 *)(words[MARGIN + t] + 8 * v) = (I16)_mm512_cvtne2ps_pbh(rows[t].part[v + 1], rows[t].part[v]);
    }
    I16 bits(int token, int v) const {
        return _mm512_cvtepu16_epi32(_mm256_load_si256((const __m256i *)at(token) + v));
    }
    F16 value(int token, int v) const { return (F16)(bits(token, v) << 16); }
    void pair_up(int shift, Pairs *out) const {
        for (int t = 0; t < ROWS; t += 2) EACH out[t / 2].part[v] = bits(t + shift, v) | bits(t + shift + 1, v) << 16;
    }
};

// out[m] += sum over k of left[m * row_step + k * depth_step] . right[k]
template <int row_step, int depth_step>
void multiply(const int32_t *left, const Pairs *right, int rows, int depth, Row *out) {
    for (int m = 0; m < rows; m += TILE) {
        F16 sums[TILE][VECTORS];
        UNROLL for (int r = 0; r < TILE; r++) EACH sums[r][v] = out[m + r].part[v];
        _Pragma("clang loop unroll(disable)") for (int k = 0; k < depth; k++)
            UNROLL for (int r = 0; r < TILE; r++) {
                const I16 word = I16{} + left[(m + r) * row_step + k * depth_step];
                EACH sums[r][v] = _mm512_dpbf16_ps(sums[r][v], (__m512bh)word, (__m512bh)right[k].part[v]);
            }
        UNROLL for (int r = 0; r < TILE; r++) EACH out[m + r].part[v] = sums[r][v];
    }
}

void apply(const Tokens &in, int shift, const Pairs *matrix, Row *out, int inputs = WIDTH) {
    multiply<WIDTH / 2, 1>(in.at(shift), matrix, ROWS, inputs / 2, out);
}

// Adds to `out` the gradient of a matrix that was applied to `in`.
void correlate(const Tokens &in, int shift, const Tokens &slopes, Row *out, int inputs = WIDTH) {
    Pairs left[ROWS / 2], right[ROWS / 2];
    in.pair_up(shift, left), slopes.pair_up(0, right);
    multiply<1, WIDTH>((const int32_t *)left, right, inputs, (NODES + 1) / 2, out);
}

void fill(Row *rows, const Row &with) { for (int t = 0; t < ROWS; t++) rows[t] = with; }
void add(Row &to, const Row &from, float weight = 1) { EACH to.part[v] += weight * from.part[v]; }
Row total(const Row *rows, float weight = 1) {
    Row sum = {};
    for (int t = 0; t < NODES; t++) add(sum, rows[t], weight);
    return sum;
}

Parameters ALIGNED given;
struct { Matrix embed, taps[DEPTH][3], project[DEPTH], heads[2]; } packed;
// What `encode_backward` needs to know of a series.
struct Trace { Tokens features, stream[DEPTH + 1], hidden[DEPTH]; Row means[DEPTH]; } traces[2][BLOCK];
}  // namespace

extern "C" void load_encoder(const Parameters *parameters) {
    given = *parameters;
    packed.embed.pack(given.embed, FEATURES);
    for (int l = 0; l < DEPTH; l++) {
        for (int tap = 0; tap < 3; tap++) packed.taps[l][tap].pack(given.blocks[l].taps[tap]);
        packed.project[l].pack(given.blocks[l].project);
    }
    for (int side = 0; side < 2; side++) packed.heads[side].pack(given.heads[side].matrix);
}

// From (count, NODES, FEATURES) to (count, NODES, WIDTH). `side` is 0 for queries and 1 for references.
extern "C" void encode(const float *features, int count, int side, Row *out) {
    Row ALIGNED stream[ROWS], hidden[ROWS];
    for (int s = 0; s < count; s++) {
        Trace &trace = traces[side][count == BLOCK ? s : 0];
        fill(hidden, Row{});
        for (int t = 0; t < NODES; t++) memcpy(hidden + t, features + (s * NODES + t) * FEATURES, 4 * FEATURES);
        trace.features.store(hidden);
        fill(stream, given.embed_bias);
        apply(trace.features, 0, packed.embed.straight, stream, FEATURES);
        for (Row &row : stream) EACH row.part[v] = vmax(row.part[v], LEAK * row.part[v]);
        for (int l = 0; l < DEPTH; l++) {
            trace.stream[l].store(stream);
            trace.means[l] = total(stream, 1.0f / NODES);
            Row bias = given.blocks[l].bias;
            for (int k = 0; k < WIDTH; k++) add(bias, given.blocks[l].context[k], trace.means[l][k]);
            fill(hidden, bias);
            for (int tap = 0; tap < 3; tap++)
                apply(trace.stream[l], (tap - 1) * DILATIONS[l], packed.taps[l][tap].straight, hidden);
            for (Row &row : hidden) EACH row.part[v] = vmax(row.part[v], F16{});
            trace.hidden[l].store(hidden);
            apply(trace.hidden[l], 0, packed.project[l].straight, stream);
        }
        trace.stream[DEPTH].store(stream);
        fill(hidden, given.heads[side].bias);
        apply(trace.stream[DEPTH], 0, packed.heads[side].straight, hidden);
        memcpy(out + s * NODES, hidden, sizeof(Row) * NODES);
    }
}

// Adds to `gradient`, given the gradient of the output of the last `encode` of BLOCK series on this side.
extern "C" void encode_backward(const Row *slopes, int side, Parameters *gradient) {
    static Tokens outer, inner;
    Row ALIGNED stream[ROWS], hidden[ROWS];
    for (int s = 0; s < BLOCK; s++, slopes += NODES) {
        const Trace &trace = traces[side][s];
        outer.store(slopes);
        add(gradient->heads[side].bias, total(slopes));
        correlate(trace.stream[DEPTH], 0, outer, gradient->heads[side].matrix);
        fill(stream, Row{});
        apply(outer, 0, packed.heads[side].transposed, stream);
        for (int l = DEPTH - 1; l >= 0; l--) {
            auto &block = gradient->blocks[l];
            outer.store(stream);
            correlate(trace.hidden[l], 0, outer, block.project);
            fill(hidden, Row{});
            apply(outer, 0, packed.project[l].transposed, hidden);
            for (int t = 0; t < NODES; t++)
                EACH hidden[t].part[v] = trace.hidden[l].value(t, v) > 0 ? hidden[t].part[v] : F16{};
            inner.store(hidden);
            for (int tap = 0; tap < 3; tap++) {
                correlate(trace.stream[l], (tap - 1) * DILATIONS[l], inner, block.taps[tap]);
                apply(inner, (1 - tap) * DILATIONS[l], packed.taps[l][tap].transposed, stream);
            }
            const Row sum = total(hidden);
            Row through_mean;
            add(block.bias, sum);
            for (int k = 0; k < WIDTH; k++) {
                add(block.context[k], sum, trace.means[l][k]);
                F16 dot = {};
                EACH dot += sum.part[v] * given.blocks[l].context[k].part[v];
                ((float *)&through_mean)[k] = _mm512_reduce_add_ps(dot) / NODES;
            }
            for (Row &row : stream) add(row, through_mean);
        }
        for (int t = 0; t < NODES; t++)
            EACH stream[t].part[v] *= trace.stream[0].value(t, v) > 0 ? F16{} + 1 : F16{} + LEAK;
        inner.store(stream);
        add(gradient->embed_bias, total(stream));
        correlate(trace.features, 0, inner, gradient->embed, FEATURES);
    }
}
