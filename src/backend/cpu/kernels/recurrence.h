#pragma once

#include "backend/cpu/kernels/elementwise.h"

namespace octavo::cpu {
namespace {

template <class S>
void convolve(const float* in, const float* weights, int taps, int count, bool applies_silu, float* out) {
  using F = typename S::F;
  for (int i = 0; i < count; i += S::kLanes) {
    F sum = load<F>(weights + taps * count + i);
    for (int tap = 0; tap < taps; ++tap)
      sum = S::fma(load<F>(in + tap * count + i), load<F>(weights + tap * count + i), sum);
    store(applies_silu ? sum / one_plus_exp<S>(-sum) : sum, out + i);
  }
}

// softplus(x) is max(x, 0) + ln(1 + t) with t = exp(-|x|), and that logarithm is 2 atanh(t / (2 + t)).
template <class S>
OCTAVO_INLINE typename S::F softplus(typename S::F x) {
  using F = typename S::F;
  const F t = exp<S>(lesser(x, -x));
  const F ratio = t / (t + 2.0F);
  F series{};
  OCTAVO_UNROLL for (int odd = 15; odd > 0; odd -= 2) {
    series = S::fma(series, ratio * ratio, splat<F>(2.0F / static_cast<float>(odd)));
  }
  return S::fma(series, ratio, greater(x, F{}));
}

template <class S, bool kIsDelta>
void recurrence_gates(float* decays, float* strengths, int count, float rate) {
  using F = typename S::F;
  // A smaller decay is zero, which keeps slow subnormals out of a state.
  constexpr float kLowestExponent = -45;
  for (int i = 0; i < count; i += S::kLanes) {
    const F step = softplus<S>(load<F>(decays + i));
    const F exponent = step * rate;
    store(exponent < kLowestExponent ? F{} : exp<S>(exponent), decays + i);
    store(kIsDelta ? 1.0F / one_plus_exp<S>(-load<F>(strengths + i)) : step, strengths + i);
  }
}

// A lane is a column of the state. Sums over its rows run as four partial ones, to hide the latency of the
// multiply-adds.
template <class S>
struct ColumnSums {
  using F = typename S::F;
  static constexpr int kVectors = 2, kPartials = 4;

  F partials[kPartials][kVectors] = {};

  OCTAVO_INLINE void add(int partial, int vector, float factor, F values) {
    partials[partial][vector] = S::fma(splat<F>(factor), values, partials[partial][vector]);
  }

  OCTAVO_INLINE F total(int vector) const {
    return (partials[0][vector] + partials[1][vector]) + (partials[2][vector] + partials[3][vector]);
  }
};

// One token, for the two vectors of columns that start at `column`. `from` and `to` point at them. Only the
// delta rule takes from the value what the state already recalls for the key.
template <class S, bool kIsDelta>
OCTAVO_INLINE void recurrence_step(const RecurrenceSteps& steps, int token, int column, const float* from,
                                   float* to) {
  using F = typename S::F;
  using Sums = ColumnSums<S>;
  const float* query = steps.inputs + token * (2 * steps.key_size + steps.value_size);
  const float* key = query + steps.key_size;
  const float* value = key + steps.key_size + column;
  const float decay = steps.decays[token];
  Sums recalled, out;
  for (int row = 0; kIsDelta && row < steps.key_size; row += Sums::kPartials) {
    OCTAVO_UNROLL for (int p = 0; p < Sums::kPartials; ++p) {
      OCTAVO_UNROLL for (int v = 0; v < Sums::kVectors; ++v) {
        recalled.add(p, v, key[row + p], load<F>(from + (row + p) * kStripColumns + v * S::kLanes));
      }
    }
  }
  F update[Sums::kVectors];
  OCTAVO_UNROLL for (int v = 0; v < Sums::kVectors; ++v) {
    update[v] = (load<F>(value + v * S::kLanes) - recalled.total(v) * decay) * steps.strengths[token];
  }
  for (int row = 0; row < steps.key_size; row += Sums::kPartials) {
    OCTAVO_UNROLL for (int p = 0; p < Sums::kPartials; ++p) {
      const F key_element = splat<F>(key[row + p]);
      const float query_element = query[row + p];
      OCTAVO_UNROLL for (int v = 0; v < Sums::kVectors; ++v) {
        const int at = (row + p) * kStripColumns + v * S::kLanes;
        const F state = S::fma(key_element, update[v], load<F>(from + at) * decay);
        store(state, to + at);
        out.add(p, v, query_element, state);
      }
    }
  }
  OCTAVO_UNROLL for (int v = 0; v < Sums::kVectors; ++v) {
    store(out.total(v), steps.out + token * steps.value_size + column + v * S::kLanes);
  }
}

// The columns are independent, so each few go through all the tokens while they are in the L1 cache.
template <class S, bool kIsDelta>
void recur(const RecurrenceSteps& given) {
  const RecurrenceSteps steps = given;  // Stores to the state cannot alias a copy.
  for (int column = 0; column < steps.value_size; column += ColumnSums<S>::kVectors * S::kLanes) {
    const int offset = column / kStripColumns * kStripColumns * steps.key_size + column % kStripColumns;
    for (int token = 0; token < steps.tokens; ++token)
      recurrence_step<S, kIsDelta>(steps, token, column, (token == 0 ? steps.from : steps.to) + offset,
                                   steps.to + offset);
  }
}

}  // namespace
}  // namespace octavo::cpu
