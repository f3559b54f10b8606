#pragma once

#include <array>
#include <cstring>
#include <deque>
#include <random>

#include "base/half.h"
#include "model/model.h"

namespace octavo::testing {

inline std::vector<float> random_floats(std::mt19937& random, int count, float spread = 1, float mean = 0) {
  std::normal_distribution<float> normal(mean, spread);
  std::vector<float> values(count);
  for (float& value : values) value = normal(random);
  return values;
}

inline std::vector<Token> random_tokens(std::mt19937& random, int count, int vocabulary) {
  std::vector<Token> tokens(count);
  for (Token& token : tokens) token = static_cast<Token>(random() % vocabulary);
  return tokens;
}

// Weights of about 0.1, as a file would store them. Blocks have every bit pattern, under a sane scale.
inline std::vector<std::byte> random_weights(std::mt19937& random, formats::ElementType type, int count) {
  using formats::ElementType;
  struct Scales {
    int place, count;
    float reach;  // of what they multiply
  };
  // By type.
  static constexpr std::array<Scales, formats::kElementTypes> kScales{{{},
                                                                       {0, 1, 1},
                                                                       {0, 1, 1},
                                                                       {0, 1, 70},
                                                                       {0, 1, 4},
                                                                       {208, 1, 1400},
                                                                       {0, 2, 10},
                                                                       {0, 1, 8},
                                                                       {0, 2, 20},
                                                                       {80, 2, 20},
                                                                       {108, 1, 50},
                                                                       {0, 2, 300},
                                                                       {0, 2, 600},
                                                                       {0, 1, 70},
                                                                       {0, 1, 1400}}};
  std::vector<std::byte> bytes(formats::byte_size(type, count));
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  const std::size_t block = formats::byte_size(type, formats::block_elements(type));
  std::normal_distribution<float> normal(0, 0.1F);
  for (std::size_t at = 0; at < bytes.size(); at += block) {
    const float value = normal(random);
    if (type == ElementType::f32) {
      std::memcpy(&bytes[at], &value, 4);
      continue;
    }
    const Scales scales = kScales[static_cast<int>(type)];
    for (int i = 0; i < scales.count; ++i) {
      const std::uint16_t half = type == ElementType::bf16
                                     ? std::bit_cast<std::uint32_t>(value) >> 16U
                                     : base::float_to_half(value / scales.reach * (i == 0 ? 1 : 1.7F));
      std::memcpy(&bytes[at + scales.place + 2 * i], &half, 2);
    }
  }
  return bytes;
}

// Sizes that fill no panel, grouped heads, biases, QK norms, and a window on the first of two layers.
inline model::Model random_model(int window = 0, unsigned seed = 1) {
  std::mt19937 random(seed);
  const auto storage = std::make_shared<std::deque<std::vector<std::byte>>>();
  const auto matrix = [&](int rows, int columns) {
    storage->push_back(random_weights(random, formats::ElementType::bf16, rows * columns));
    return model::Matrix{"", formats::ElementType::bf16, rows, columns, storage->back()};
  };
  const auto linear = [&](int rows, int columns) {
    return model::Linear{matrix(rows, columns), random_floats(random, rows, 0.1F)};
  };
  const auto norm = [&](int size) { return random_floats(random, size, 0.2F, 1); };

  model::Model model;
  model.spec = {"random", 67, 40, 72, 2, 4, 2, 16, 1024, 1e-5F};
  for (int i = 0; i < 8; ++i) model.spec.rope.frequencies.push_back(1.0F / static_cast<float>(1 + i * i * i));
  model.spec.windows = {window, 0};
  model.embedding = matrix(67, 40);
  for (int i = 0; i < 2; ++i) {
    model.layers.push_back({norm(40),
                            norm(40),
                            norm(16),
                            norm(16),
                            linear(64, 40),
                            linear(32, 40),
                            linear(32, 40),
                            linear(40, 64),
                            {{linear(72, 40), linear(72, 40), linear(40, 72)}}});
  }
  model.final_norm = norm(40);
  model.head = matrix(67, 40);
  model.storage = storage;
  return model;
}

// An EAGLE-3 head of one layer, which reads the target's layers 0, 1 and 2 and proposes its odd tokens.
inline model::Model random_head(const model::Model& target, unsigned seed = 7) {
  model::Model head = random_model(0, seed);
  std::mt19937 random(seed);
  using Storage = std::pair<std::deque<std::vector<std::byte>>, std::array<std::shared_ptr<const void>, 2>>;
  const auto storage = std::make_shared<Storage>();
  storage->second = {head.storage, target.storage};
  const auto matrix = [&](int rows, int columns) {
    storage->first.push_back(random_weights(random, formats::ElementType::bf16, rows * columns));
    return model::Matrix{"", formats::ElementType::bf16, rows, columns, storage->first.back()};
  };
  head.spec.layers = head.spec.first_slot = 1;
  head.spec.vocabulary_size = 33;
  head.layers.resize(1);
  for (model::Linear* linear : {&head.layers[0].q, &head.layers[0].k, &head.layers[0].v}) {
    linear->weight = matrix(linear->weight.rows, 80);
  }
  head.embedding = target.embedding;
  head.head = matrix(33, 40);
  model::Fusion fusion{.layers = {0, 1, 2}, .fc = {matrix(40, 120)}, .hidden_norm = head.final_norm};
  for (int i = 0; i < 33; ++i) fusion.tokens.push_back(2 * i + 1);
  head.fusion = fusion;
  head.storage = storage;
  return head;
}

}  // namespace octavo::testing
