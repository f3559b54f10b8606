#pragma once

#include "backend/cpu/kernels/kernels.h"
#include "base/vector.h"

// XAttention's estimate of which blocks of keys a block of queries attends to.
namespace octavo::cpu {
namespace {

using namespace simd;

// Computes the query-key scores on the antidiagonals of G groups of queries. Each SIMD lane is one key, and a
// group's pattern holds in that lane the query that shares an antidiagonal with the key.
template <class S, int G>
void multiply_patterns(const Antidiagonals& task, int group, float (*products)[kEstimateTokens]) {
  using F = typename S::F;
  constexpr int kTiles = S::kLanes == 16 ? 4 : 2;
  const int tile_floats = task.head_size * kTileTokens;
  const float* patterns = task.patterns + group * tile_floats;
  for (int first = 0; first < kEstimateTokens / kTileTokens; first += kTiles) {
    for (int lane = 0; lane < kTileTokens; lane += S::kLanes) {
      F sums[G][kTiles] = {};
      for (int i = lane; i < tile_floats; i += kTileTokens) {
        F keys[kTiles];
        OCTAVO_UNROLL for (int t = 0; t < kTiles; ++t) keys[t] =
            load<F>(task.keys + (first + t) * tile_floats + i);
        OCTAVO_UNROLL for (int g = 0; g < G; ++g) {
          const F queries = load<F>(patterns + g * tile_floats + i);
          OCTAVO_UNROLL for (int t = 0; t < kTiles; ++t) sums[g][t] = S::fma(keys[t], queries, sums[g][t]);
        }
      }
      OCTAVO_UNROLL for (int g = 0; g < G; ++g) {
        OCTAVO_UNROLL for (int t = 0; t < kTiles; ++t)
            store(sums[g][t], products[g] + (first + t) * kTileTokens + lane);
      }
    }
  }
}

// Reduces each `stride` neighbouring products to one. It halves their count in each pass, because that loop
// vectorises.
template <class Reduce>
void reduce_neighbours(float* products, int stride, Reduce reduce) {
  for (int width = 1; width < stride; width *= 2) {
    float halved[kEstimateTokens / 2];
    for (int i = 0; i < kEstimateTokens / 2; ++i) halved[i] = reduce(products[2 * i], products[2 * i + 1]);
    std::memcpy(products, halved, sizeof(halved));
  }
}

template <class S, int G = 6>
void antidiagonals(const Antidiagonals& task, int group) {
  for (; group + G <= task.groups; group += G) {
    alignas(64) float products[G][kEstimateTokens];
    multiply_patterns<S, G>(task, group, products);
    for (int g = 0; g < G; ++g) {
      if (task.takes_maximum) {
        reduce_neighbours(products[g], task.stride, Greater{});
      } else {
        reduce_neighbours(products[g], task.stride, [](float a, float b) { return a + b; });
      }
      std::memcpy(task.out + (group + g) * task.out_stride, products[g],
                  kEstimateTokens / task.stride * sizeof(float));
    }
  }
  if constexpr (G > 1) antidiagonals<S, G - 1>(task, group);
}

template <class S>
float exponentials(float* values, int count, float factor) {
  using F = typename S::F;
  F maxima = load<F>(values);
  for (int i = 0; i < count; i += S::kLanes) maxima = greater(maxima, load<F>(values + i));
  const float max = fold(maxima, Greater{});
  WideSum<S> sums;
  for (int i = 0; i < count; i += 16) {
    OCTAVO_UNROLL for (int p = 0; p < sums.kParts; ++p) {
      const F weight = exp<S>((load<F>(values + i + p * S::kLanes) - max) * factor);
      store(weight, values + i + p * S::kLanes);
      sums.parts[p] += weight;
    }
  }
  return sums.total();
}

}  // namespace
}  // namespace octavo::cpu
