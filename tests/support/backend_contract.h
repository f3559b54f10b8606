#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "formats/json.h"
#include "support/plain_cache.h"
#include "support/random_model.h"

// What backend.h promises of every backend.
namespace octavo::testing {

// Changes each matrix, bias and norm of the model in turn.
template <class Fingerprint>
void expect_every_weight_counts(const model::Model& model, const Fingerprint& fingerprint) {
  const base::Digest usual = fingerprint(model);
  std::mt19937 random(1);
  RandomMatrices matrices;
  const auto expect_change = [&](model::WeightId id, const auto& change) {
    model::Model changed = model;
    change(changed);
    EXPECT_NE(fingerprint(changed), usual) << "layer " << id.layer << ", role " << static_cast<int>(id.role);
  };
  for (const auto& entry : model.linears) {
    const model::Matrix other = matrices.make(random, entry.second.weight.rows, entry.second.weight.columns);
    expect_change(entry.first, [&](model::Model& changed) { changed.linears[entry.first].weight = other; });
    if (entry.second.bias.empty()) continue;
    expect_change(entry.first, [&](model::Model& changed) { changed.linears[entry.first].bias.back() += 1; });
  }
  for (const auto& entry : model.norms)
    expect_change(entry.first, [&](model::Model& changed) { changed.norms[entry.first].back() += 1; });
}

// `make_cache` makes equal, empty caches of a model with `layers` layers and random_spec's vocabulary.
template <class MakeCache>
void expect_resumable_passes(const MakeCache& make_cache, int layers) {
  constexpr int kPast = 21;
  constexpr int kRows = 30;
  const int vocabulary = random_spec().vocabulary_size;
  std::mt19937 random(1);
  const std::vector<Token> past = random_tokens(random, kPast, vocabulary);
  const std::vector<Token> tokens = random_tokens(random, kRows, vocabulary);
  PlainCache plain = make_cache();
  plain.run(0, past);
  const std::vector<float> expected = plain.run(kPast, tokens).logits;

  PlainCache cache = make_cache();
  cache.run(0, past);
  const PlainCache::Slots committed = cache.slots(kPast);
  std::vector<backend::Row> rows(kRows);
  std::vector<float> logits(expected.size());
  const backend::Segment segment{backend::Stage::prefill, cache.pages(), kPast, rows};
  // Returns whether the pass completed within `most_calls`. Each call comes from a new thread.
  const auto run_pass = [&](const std::vector<Token>& input, int most_calls) {
    for (int i = 0; i < kRows; ++i)
      rows[i] = {.token = input[i], .position = kPast + i, .parent = i - 1, .wants_logits = true};
    cache.backend().start({{&segment, 1}, logits});
    bool is_done = false;
    for (int call = 0; call < most_calls && !is_done; ++call) {
      std::thread([&] { is_done = cache.backend().advance(); }).join();
      EXPECT_TRUE(cache.slots(kPast) == committed);
    }
    return is_done;
  };

  // A pass with other tokens is abandoned after every possible number of calls.
  int calls = 0;
  for (; !run_pass(random_tokens(random, kRows, vocabulary), calls); ++calls) {
    ASSERT_TRUE(run_pass(tokens, std::numeric_limits<int>::max()));
    ASSERT_TRUE(logits == expected) << "after " << calls << " calls";
  }
  EXPECT_GT(calls, layers);
}

// Only the last layer has the scale, so a row's logits must be those of a model whose last Q norm is
// multiplied by that row's scale. The rows are a tree with two equal branches, so a position is not a slot.
// `make_cache` takes a model, and must compute in float32.
template <class MakeCache>
void expect_queries_scaled_by_position(const MakeCache& make_cache) {
  constexpr int kLength = 20;
  const model::Model unscaled = random_model();
  const int vocabulary = unscaled.spec.vocabulary_size;
  model::Model scaled = unscaled;
  scaled.spec.layers[1].attention().query_scale = {.beta = 0.5F, .period = 8};
  std::mt19937 random(1);
  const std::vector<Token> tokens = random_tokens(random, kLength, vocabulary);
  std::vector<backend::Row> rows(2 * tokens.size());
  for (int i = 0; i < 2 * kLength; ++i) {
    rows[i] = {.token = tokens[i % kLength],
               .position = i % kLength,
               .parent = i == kLength ? -1 : i - 1,
               .wants_logits = i >= kLength};
  }
  PlainCache cache = make_cache(scaled);
  std::vector<float> logits(tokens.size() * vocabulary);
  const backend::Segment segment{backend::Stage::prefill, cache.pages(), 0, rows};
  cache.backend().forward({{&segment, 1}, logits});

  for (const auto& [position, scale] :
       {std::pair(7, 1.0F), std::pair(8, 1.346574F), std::pair(19, 1.549306F)}) {
    model::Model folded = unscaled;
    for (float& weight : folded.norms.at({1, model::Role::q_norm})) weight *= scale;
    const std::vector<float> expected = make_cache(folded).last_logits(std::span(tokens).first(position + 1));
    for (int i = 0; i < vocabulary; ++i)
      ASSERT_NEAR(logits[position * vocabulary + i], expected[i], 1e-4) << "position " << position;
  }
}

// ThreadSanitizer turns a data race here into a failure.
inline void expect_reports_during_passes(PlainCache& cache) {
  std::mt19937 random(1);
  std::atomic<bool> has_reported = false;
  const std::jthread reader([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      EXPECT_TRUE(formats::Json::parse(cache.backend().report()).contains("backend"));
      has_reported = true;
      std::this_thread::yield();
    }
  });
  while (!has_reported) std::this_thread::yield();
  int past = 0;
  for (const int rows : {96, 1, 160}) {
    cache.run(past, random_tokens(random, rows, random_spec().vocabulary_size));
    past += rows;
  }
}

}  // namespace octavo::testing
