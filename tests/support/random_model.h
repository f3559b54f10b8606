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

// Weights of about 0.1, as a file would store them. A quantised block has random bits, except for its scales.
inline std::vector<std::byte> random_weights(std::mt19937& random, formats::ElementType type, int count) {
  using formats::ElementType;
  struct Scales {
    int place, count;  // Where in a block the float16 scales start, and how many there are.
    float reach;       // The typical size of the levels that they multiply.
  };
  // In the order of ElementType.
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

// Two layers with sizes that fill no panel, grouped query heads and QK norms. The first has `window`.
inline model::ModelSpec random_spec(int window = 0) {
  model::Attention attention{.heads = 4, .kv_heads = 2, .head_size = 16, .qk_norm = true};
  for (int i = 0; i < 8; ++i) attention.rope.frequencies.push_back(1.0F / static_cast<float>(1 + i * i * i));
  model::ModelSpec spec{.family = "random",
                        .vocabulary_size = 67,
                        .hidden_size = 40,
                        .stated_mlp_size = 72,
                        .context = 1024,
                        .norm_epsilon = 1e-5F};
  spec.layers.assign(2, {.mixer = attention, .mlp = model::Mlp{spec.stated_mlp_size}});
  spec.layers[0].attention().window = window;
  return spec;
}

// Makes random bfloat16 matrices, and keeps their data.
class RandomMatrices {
 public:
  model::Matrix make(std::mt19937& random, int rows, int columns) {
    data_.push_back(random_weights(random, formats::ElementType::bf16, rows * columns));
    return {formats::ElementType::bf16, rows, columns, data_.back()};
  }

  std::vector<std::shared_ptr<const void>> borrowed;  // The storage of other matrices of the same model.

 private:
  std::deque<std::vector<std::byte>> data_;
};

// Every matrix of a layer has a bias. The spec's layers must have QK norms and plain MLPs.
inline model::Model random_model(const model::ModelSpec& spec, unsigned seed = 1) {
  using model::Role;
  std::mt19937 random(seed);
  const auto matrices = std::make_shared<RandomMatrices>();
  model::Model model{spec};
  const auto add_linear = [&](model::WeightId id, int rows, int columns) {
    model.linears[id] = {matrices->make(random, rows, columns), random_floats(random, rows, 0.1F)};
  };
  const auto add_norm = [&](model::WeightId id, int size) {
    model.norms[id] = random_floats(random, size, 0.2F, 1);
  };

  const int hidden = spec.hidden_size;
  model.linears[Role::embedding] = {matrices->make(random, spec.vocabulary_size, hidden)};
  for (int layer = 0; layer < spec.layer_count(); ++layer) {
    const model::Attention& attention = spec.attention(layer);
    const int mlp_size = std::get<model::Mlp>(spec.layers[layer].mlp).size;
    for (const Role role : {Role::mixer_norm, Role::mlp_norm}) add_norm({layer, role}, hidden);
    for (const Role role : {Role::q_norm, Role::k_norm}) add_norm({layer, role}, attention.head_size);
    add_linear({layer, Role::q}, attention.query_size(), hidden);
    for (const Role role : {Role::k, Role::v}) add_linear({layer, role}, attention.kv_size(), hidden);
    add_linear({layer, Role::o}, hidden, attention.query_size());
    for (const Role role : {Role::gate, Role::up}) add_linear({layer, role}, mlp_size, hidden);
    add_linear({layer, Role::down}, hidden, mlp_size);
  }
  add_norm(Role::final_norm, hidden);
  model.linears[Role::lm_head] = {matrices->make(random, spec.vocabulary_size, hidden)};
  model.storage = matrices;
  return model;
}

inline model::Model random_model(int window = 0, unsigned seed = 1) {
  return random_model(random_spec(window), seed);
}

// An EAGLE-3 head of one layer, which reads the target's layers 0, 1 and 2 and proposes its odd tokens.
inline model::Model random_head(const model::Model& target, unsigned seed = 7) {
  using model::Role;
  model::Model head = random_model(0, seed);
  head.spec.layers.resize(1);
  std::erase_if(head.linears, [](const auto& entry) { return entry.first.layer > 0; });
  std::erase_if(head.norms, [](const auto& entry) { return entry.first.layer > 0; });
  head.spec.layers[0].attention().first_slot = 1;
  head.spec.vocabulary_size = target.spec.vocabulary_size / 2;
  const int hidden = head.spec.hidden_size;
  model::Eagle3 eagle3{.feature_layers = {0, 1, 2}, .feature_size = 3 * hidden};
  for (int i = 0; i < head.spec.vocabulary_size; ++i) eagle3.tokens.push_back(2 * i + 1);
  head.spec.eagle3 = eagle3;

  std::mt19937 random(seed);
  const auto matrices = std::make_shared<RandomMatrices>();
  matrices->borrowed = {head.storage, target.storage};
  for (const Role role : {Role::q, Role::k, Role::v}) {
    model::Matrix& matrix = head.linears.at({0, role}).weight;
    matrix = matrices->make(random, matrix.rows, 2 * hidden);
  }
  head.linears[Role::embedding] = {target.embedding()};
  head.linears[Role::lm_head] = {matrices->make(random, head.spec.vocabulary_size, hidden)};
  head.linears[Role::feature_projection] = {matrices->make(random, hidden, eagle3.feature_size)};
  head.norms[Role::state_norm] = head.final_norm();
  head.storage = matrices;
  return head;
}

}  // namespace octavo::testing
