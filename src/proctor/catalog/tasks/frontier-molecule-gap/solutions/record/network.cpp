// An equivariant message-passing network that predicts a valence (s, p) tight-binding Hamiltonian,
// whose HOMO-LUMO gap is the output. Forward and backward passes, with a C interface for ctypes.
#include "frontier.h"
#include "molecule.h"

// Widths: atom scalars, atom vectors, scalar messages, pair embedding, hidden layers, pair head.
constexpr int LAYERS = 4, D = 96, V = 16, M = 64, E = 32, HIDDEN = 128, Z = 64;
constexpr int PROJ_OUT = M + 2 * V, CAT = D + M + 2 * V;
constexpr float HEAD_SCALE = .5f;

// Starting tight-binding model (eV), which the network corrects.
constexpr float ONSITE[5][2] = {{-3.5f, 0}, {-10, -3.3f}, {-14, -5.6f}, {-19, -7.3f}, {-24, -9.5f}};
constexpr float HOPPING[5] = {-5.f, 5.5f, 5.5f, 7.5f, -2.1f}, DECAY[5] = {1.3f, 1.3f, 1.3f, 1.f, 2.6f};
enum Term { SS, SP, PS, SIGMA, PI, ON_SS, ON_SP, ON_SIGMA, ON_PI, SP_I, SP_J, PP_J, PP_I };

static std::vector<Molecule> molecules;

struct Block { Dense project, filter, mix, hidden, output; };
struct Network {
  Dense atom_in, pair_in, pair_out, head_atom, head_vector, head_pair, head_out;
  Block blocks[LAYERS];
  std::vector<Dense*> layers;
  Arena storage;
  int size = 0;

  void add(Dense& d, int in, int out, bool bias) {
    d = {in, out, size, bias, nullptr, (pair16*)storage.take(in * out / 2), (pair16*)storage.take(in * out / 2)};
    size += (in + bias) * out;
    layers.push_back(&d);
  }
  Network() {
    add(atom_in, ATOM_FEATURES, D, false);
    add(pair_in, PAIR_FEATURES, 64, true);
    add(pair_out, 64, E, true);
    for (Block& b : blocks) {
      add(b.project, D, PROJ_OUT, true);
      add(b.filter, E, M + 3 * V, false);
      add(b.mix, V, 2 * V, false);
      add(b.hidden, CAT, HIDDEN, true);
      add(b.output, HIDDEN, D + V, true);
    }
    add(head_atom, D, 2 * Z + 16, true);
    add(head_vector, V, Z + 16, false);
    add(head_pair, E, 2 * Z, false);
    add(head_out, Z, 16, false);
  }
};
static Network net;

struct Edge { int i, j; float u[3], envelope; };

// One forward (and optionally backward) pass over a few molecules.
struct Pass {
  struct Saved { Mat cat, p, f, v_in, v_mid, uw, slope, a, y, o, v_out; float *scale, *v_scale; } saved[LAYERS];
  const int* ids;
  int count, atoms = 0, pairs = 0;
  float* grad;
  bool exact;
  Edge* edges;
  Mat atom_x, pair_x, pair_a, pair_y, e, h, v;  // trunk; v has three rows for each atom
  Mat x, ab, t, cg, z, terms;                   // head; z and terms have two rows for each pair
  Mat dh, dv, de, dab, dt, dterms;
  float* head_scale;

  // Calls f(pair, side, i, j, u) for both directions of every pair.
  template <class F> void each_direction(F f) {
    FOR(k, pairs) {
      const Edge g = edges[k];
      const float back[3] = {-g.u[0], -g.u[1], -g.u[2]};
      [[clang::always_inline]] f(k, 0, g.i, g.j, g.u);
      [[clang::always_inline]] f(k, 1, g.j, g.i, back);
    }
  }
  static vec along(Mat m, int i, int c, const float* u) {
    return at(m[3 * i] + c) * u[0] + at(m[3 * i + 1] + c) * u[1] + at(m[3 * i + 2] + c) * u[2];
  }

  Mat by_atom(Mat vectors) const { return {vectors.p, atoms, 3 * V}; }

  void embed() {
    FOR(m, count) atoms += molecules[ids[m]].atoms.size(), pairs += molecules[ids[m]].pairs.size();
    atom_x = arena.mat(atoms, ATOM_FEATURES), pair_x = arena.mat(pairs, PAIR_FEATURES);
    edges = (Edge*)arena.take(16 * pairs);
    int n = 0, k = 0;
    FOR(m, count) {
      const Molecule& mol = molecules[ids[m]];
      for (const Pair& p : mol.pairs) {
        mol.pair_features(p, pair_x[k]);
        edges[k++] = {n + p.i, n + p.j, {p.u[0], p.u[1], p.u[2]}, 1 / (.5f + .25f * p.r * p.r)};
      }
      for (const Atom& a : mol.atoms) {
        FOR(c, ATOM_FEATURES) atom_x[n][c] = a.flags >> c & 1;
        n++;
      }
    }
    h = net.atom_in.forward(atom_x, exact);
    v = arena.zeros(3 * atoms, V);
    pair_a = net.pair_in.forward(pair_x, exact);
    pair_y = silu(pair_a);
    e = net.pair_out.forward(pair_y, exact);
    FOR(k, pairs) LANES(c, E) at(e[k] + c) *= edges[k].envelope;
  }
  void embed_backward() {
    net.atom_in.backward(atom_x, dh, grad);
    FOR(k, pairs) LANES(c, E) at(de[k] + c) *= edges[k].envelope;
    Mat da = arena.mat(pairs, pair_a.ld);
    net.pair_out.backward(pair_y, de, grad, da);
    multiply(da, pair_a);
    net.pair_in.backward(pair_x, da, grad);
  }

  void block(const Block& b, Saved& s) {
    const Mat cat = s.cat = arena.zeros(atoms, CAT);
    s.scale = rms_norm(h, cat);
    const Mat p = s.p = b.project.forward(cat, exact), f = s.f = b.filter.forward(e, exact);
    const Mat in = s.v_in = v, mid = s.v_mid = arena.mat(3 * atoms, V);
    memcpy(mid.p, in.p, 4 * in.rows * V);
    each_direction([=](int k, int, int i, int j, const float* u) {
      LANES(c, M) at(cat[i] + D + c) += at(f[k] + c) * at(p[j] + c);
      LANES(c, V) {
        vec radial = at(f[k] + M + c) * at(p[j] + M + c), carry = at(f[k] + M + V + c) * at(p[j] + M + V + c);
        at(cat[i] + D + M + c) += at(f[k] + M + 2 * V + c) * along(in, j, c, u);
        FOR(d, 3) at(mid[3 * i + d] + c) += radial * u[d] + carry * at(in[3 * j + d] + c);
      }
    });
    s.uw = b.mix.forward(mid, exact);
    s.slope = arena.mat(atoms, V);
    FOR(i, atoms) LANES(c, V) {
      vec dot = {};
      FOR(d, 3) dot += at(s.uw[3 * i + d] + c) * at(s.uw[3 * i + d] + V + c);
      vec squash = _mm512_rsqrt14_ps(1.f + .1f * dot * dot);
      at(cat[i] + D + M + V + c) = dot * squash;
      at(s.slope[i] + c) = squash * squash * squash;
    }
    s.a = b.hidden.forward(cat, exact);
    s.y = silu(s.a);
    s.o = b.output.forward(s.y, exact);
    v = arena.mat(3 * atoms, V);
    FOR(i, atoms) {
      LANES(c, D) at(h[i] + c) += at(s.o[i] + c);
      FOR(d, 3) LANES(c, V) at(v[3 * i + d] + c) = at(mid[3 * i + d] + c) + at(s.o[i] + D + c) * at(s.uw[3 * i + d] + c);
    }
    s.v_scale = rms_norm(by_atom(v), by_atom(v), 1);
    s.v_out = v;
  }
  void block_backward(const Block& b, const Saved& s) {
    Scope scope;
    const Mat dnorm = arena.zeros(3 * atoms, V);
    rms_norm_backward(by_atom(s.v_out), s.v_scale, by_atom(dv), by_atom(dnorm));
    memcpy(dv.p, dnorm.p, 4 * dv.rows * V);
    const Mat dout = arena.mat(atoms, D + V), da = arena.mat(atoms, HIDDEN), dcat = arena.mat(atoms, CAT);
    FOR(i, atoms) {
      LANES(c, D) at(dout[i] + c) = at(dh[i] + c);
      LANES(c, V) {
        vec sum = {};
        FOR(d, 3) sum += at(dv[3 * i + d] + c) * at(s.uw[3 * i + d] + c);
        at(dout[i] + D + c) = sum;
      }
    }
    b.output.backward(s.y, dout, grad, da);
    multiply(da, s.a);
    b.hidden.backward(s.cat, da, grad, dcat);
    const Mat duw = arena.mat(3 * atoms, 2 * V);
    FOR(i, atoms) LANES(c, V) {
      vec ddot = at(dcat[i] + D + M + V + c) * at(s.slope[i] + c);
      for (int r = 3 * i; r < 3 * i + 3; r++) {
        at(duw[r] + c) = ddot * at(s.uw[r] + V + c) + at(dv[r] + c) * at(s.o[i] + D + c);
        at(duw[r] + V + c) = ddot * at(s.uw[r] + c);
      }
    }
    b.mix.backward(s.v_mid, duw, grad, dv, true);
    const Mat dmid = arena.mat(3 * atoms, V), dp = arena.zeros(atoms, PROJ_OUT), df = arena.mat(pairs, s.f.ld);
    const Mat p = s.p, f = s.f, in = s.v_in, din = dv;
    memcpy(dmid.p, dv.p, 4 * dv.rows * V);
    each_direction([=](int k, int side, int i, int j, const float* u) {
      auto filter_grad = [&](int c, vec g) { at(df[k] + c) = side ? at(df[k] + c) + g : g; };
      auto product_grad = [&](int c, vec g) {
        filter_grad(c, g * at(p[j] + c));
        at(dp[j] + c) += g * at(f[k] + c);
      };
      LANES(c, M) product_grad(c, at(dcat[i] + D + c));
      LANES(c, V) {
        vec carry = at(f[k] + M + V + c) * at(p[j] + M + V + c), dcarry = {}, ds = at(dcat[i] + D + M + c);
        vec dalong = ds * at(f[k] + M + 2 * V + c);
        FOR(d, 3) {
          vec g = at(dmid[3 * i + d] + c);
          dcarry += g * at(in[3 * j + d] + c);
          at(din[3 * j + d] + c) += g * carry + dalong * u[d];
        }
        product_grad(M + c, along(dmid, i, c, u));
        product_grad(M + V + c, dcarry);
        filter_grad(M + 2 * V + c, ds * along(in, j, c, u));
      }
    });
    b.filter.backward(e, df, grad, de, true);
    b.project.backward(s.cat, dp, grad, dcat, true);
    rms_norm_backward(s.cat, s.scale, dcat, dh);
  }

  vec head_input(int k, int i, int j, int c, const float* u) const {
    return at(ab[i] + c) + at(ab[j] + Z + c) + at(cg[k] + c) + along(t, c < Z / 2 ? i : j, c, u);
  }
  void head() {
    x = arena.mat(atoms, D);
    head_scale = rms_norm(h, x);
    ab = net.head_atom.forward(x, exact), t = net.head_vector.forward(v, exact), cg = net.head_pair.forward(e, exact);
    z = arena.mat(2 * pairs, Z);
    each_direction([&](int k, int side, int i, int j, const float* u) {
      UNROLL LANES(c, Z) {
        vec a = head_input(k, i, j, c, u);
        at(z[2 * k + side] + c) = a * sigmoid(a) * at(cg[k] + Z + c);
      }
    });
    terms = net.head_out.forward(z, exact);
  }
  void head_backward() {
    dh = arena.zeros(atoms, D), dv = arena.mat(3 * atoms, V), de = arena.mat(pairs, E);
    Scope scope;
    const Mat dz = arena.mat(2 * pairs, Z), dcg = arena.zeros(pairs, 2 * Z), dx = arena.mat(atoms, D);
    net.head_out.backward(z, dterms, grad, dz);
    each_direction([&](int k, int side, int i, int j, const float* u) {
      UNROLL LANES(c, Z) {
        vec a = head_input(k, i, j, c, u), s = sigmoid(a), g = at(dz[2 * k + side] + c);
        at(dcg[k] + Z + c) += g * a * s;
        g *= at(cg[k] + Z + c) * (s + a * s * (1.f - s));
        at(dab[i] + c) += g, at(dab[j] + Z + c) += g, at(dcg[k] + c) += g;
        FOR(d, 3) at(dt[3 * (c < Z / 2 ? i : j) + d] + c) += g * u[d];
      }
    });
    net.head_pair.backward(e, dcg, grad, de);
    net.head_vector.backward(v, dt, grad, dv);
    net.head_atom.backward(x, dab, grad, dx);
    rms_norm_backward(x, head_scale, dx, dh);
  }

  // Slater-Koster blocks, crystal-field terms and terms along learnt atomic vectors. The molecule's
  // rows start at first_atom and first_pair. Half of the matrix is built, then its transpose is added.
  void hamiltonian(const Molecule& mol, int first_atom, int first_pair, Square H) const {
    memset(H, 0, mol.orbitals * sizeof H[0]);
    FOR(n, int(mol.atoms.size())) {
      const Atom& a = mol.atoms[n];
      FOR(d, a.orbitals()) H[a.orbital + d][a.orbital + d] = ONSITE[a.element][d > 0] / 2 + HEAD_SCALE * ab[first_atom + n][2 * Z + (d > 0)];
    }
    FOR(k, int(mol.pairs.size())) {
      const Pair& p = mol.pairs[k];
      vec base = {};
      if (p.hops == 1) {
        vec amplitude = {}, decay = {};
        FOR(c, 5) amplitude[c] = HOPPING[c] / 2, decay[c] = DECAY[c];
        base = amplitude * vexp(decay * (RADIUS[mol.atoms[p.i].element] + RADIUS[mol.atoms[p.j].element] - p.r));
      }
      FOR(side, 2) {
        const Atom &A = mol.atoms[side ? p.j : p.i], &B = mol.atoms[side ? p.i : p.j];
        const int a = A.orbital, b = B.orbital, i = 3 * (first_atom + (side ? p.j : p.i)), j = 3 * (first_atom + (side ? p.i : p.j));
        const vec o = base + HEAD_SCALE * at(terms[2 * (first_pair + k) + side]);
        float u[3];
        FOR(d, 3) u[d] = side ? -p.u[d] : p.u[d];
        H[a][b] += o[SS], H[a][a] += o[ON_SS];
        if (B.element) FOR(d, 3) H[a][b + 1 + d] += o[SP] * u[d] + o[SP_I] * t[i + d][Z] + o[SP_J] * t[j + d][Z + 1];
        if (A.element) FOR(d, 3) {
          float* row = H[a + 1 + d];
          row[b] -= o[PS] * u[d], row[a] += o[ON_SP] * u[d], row[a + 1 + d] += o[ON_PI];
          FOR(c, 3) row[a + 1 + c] += (o[ON_SIGMA] - o[ON_PI]) * u[d] * u[c];
          if (!B.element) continue;
          row[b + 1 + d] += o[PI];
          FOR(c, 3) row[b + 1 + c] += u[d] * ((o[SIGMA] - o[PI]) * u[c] + o[PP_J] * t[j + c][Z + 2] + o[PP_I] * t[i + c][Z + 3]);
        }
      }
    }
    FOR(r, mol.orbitals) FOR(c, r + 1) H[r][c] = H[c][r] = H[r][c] + H[c][r];
  }
  // G is d gap / d H, and dgap is d loss / d gap.
  void hamiltonian_backward(const Molecule& mol, int first_atom, int first_pair, Square G, float dgap) const {
    const float scale = 2 * HEAD_SCALE * dgap;
    FOR(n, int(mol.atoms.size())) {
      const Atom& a = mol.atoms[n];
      FOR(d, a.orbitals()) dab[first_atom + n][2 * Z + (d > 0)] += scale * G[a.orbital + d][a.orbital + d];
    }
    FOR(k, int(mol.pairs.size())) FOR(side, 2) {
      const Pair& p = mol.pairs[k];
      const Atom &A = mol.atoms[side ? p.j : p.i], &B = mol.atoms[side ? p.i : p.j];
      const int a = A.orbital, b = B.orbital, i = 3 * (first_atom + (side ? p.j : p.i)), j = 3 * (first_atom + (side ? p.i : p.j));
      const vec o = scale * at(terms[2 * (first_pair + k) + side]);
      float u[3], g[16] = {};
      FOR(d, 3) u[d] = side ? -p.u[d] : p.u[d];
      g[SS] = G[a][b], g[ON_SS] = G[a][a];
      if (B.element) FOR(d, 3) {
        float w = G[a][b + 1 + d];
        g[SP] += w * u[d], g[SP_I] += w * t[i + d][Z], g[SP_J] += w * t[j + d][Z + 1];
        dt[i + d][Z] += w * o[SP_I], dt[j + d][Z + 1] += w * o[SP_J];
      }
      if (A.element) FOR(d, 3) {
        const float* row = G[a + 1 + d];
        g[PS] -= row[b] * u[d], g[ON_SP] += row[a] * u[d], g[ON_PI] += row[a + 1 + d];
        FOR(c, 3) g[ON_SIGMA] += row[a + 1 + c] * u[d] * u[c];
        if (!B.element) continue;
        float w = 0;
        FOR(c, 3) w += u[c] * G[a + 1 + c][b + 1 + d];
        g[PI] += row[b + 1 + d], g[SIGMA] += w * u[d], g[PP_J] += w * t[j + d][Z + 2], g[PP_I] += w * t[i + d][Z + 3];
        dt[j + d][Z + 2] += w * o[PP_J], dt[i + d][Z + 3] += w * o[PP_I];
      }
      g[PI] -= g[SIGMA], g[ON_PI] -= g[ON_SIGMA];
      FOR(c, 16) dterms[2 * (first_pair + k) + side][c] = scale * g[c];
    }
  }

  void run(const float* targets, float temperature, float huber, float* gaps) {
    Scope scope;
    embed();
    FOR(l, LAYERS) block(net.blocks[l], saved[l]);
    head();
    if (grad) dab = arena.zeros(atoms, ab.ld), dt = arena.zeros(3 * atoms, t.ld), dterms = arena.mat(2 * pairs, 16);
    int first_atom = 0, first_pair = 0;
    FOR(m, count) {
      const Molecule& mol = molecules[ids[m]];
      alignas(64) Square H;
      hamiltonian(mol, first_atom, first_pair, H);
      gaps[m] = frontier_gap(H, mol.orbitals, mol.electrons / 2, temperature, grad);
      if (grad) {
        float error = gaps[m] - targets[ids[m]];
        hamiltonian_backward(mol, first_atom, first_pair, H, error / hypotf(error, huber));
      }
      first_atom += mol.atoms.size(), first_pair += mol.pairs.size();
    }
    if (!grad) return;
    head_backward();
    for (int l = LAYERS; l--;) block_backward(net.blocks[l], saved[l]);
    embed_backward();
  }
};

extern "C" {
void add_molecules(int count, const int* sizes, const int* elements, const float* xyz) {
  for (int m = 0; m < count; elements += sizes[m], xyz += 3 * sizes[m], m++) molecules.emplace_back(sizes[m], elements, xyz);
}
// Writes (inputs, outputs, has bias, offset) for each layer; returns the number of layers.
int describe(int* out) {
  for (Dense* d : net.layers) *out++ = d->in, *out++ = d->out, *out++ = d->bias, *out++ = d->offset;
  return net.layers.size();
}
void load_layer(int layer, float* params) { net.layers[layer]->load(params); }
// Predicts gaps (eV). Given `grad`, also adds to it the gradient of the summed pseudo-Huber loss.
void evaluate(int count, const int* ids, const float* targets, float temperature, float huber, float* gaps, float* grad) {
  constexpr int CHUNK = 3;  // molecules at a time, to stay in cache
  unsigned mode = _mm_getcsr();
  _mm_setcsr(mode | 0x8040);  // flush denormals
  for (int m = 0; m < count; m += CHUNK)
    Pass{.ids = ids + m, .count = std::min(CHUNK, count - m), .grad = grad, .exact = !grad}.run(targets, temperature, huber, gaps + m);
  _mm_setcsr(mode);
}
}
