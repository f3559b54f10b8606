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
inline std::vector<std::byte> random_weights(std::mt19937& random, formats::ElementType type, int count,
                                             float factor = 1) {
  using formats::ElementType;
  struct Scales {
    int place, count;  // Where in a block the float16 scales start, and how many there are.
    float reach;       // The typical size of the levels that they multiply.
  };
  // In the order of ElementType.
  static constexpr std::array<Scales, formats::kElementTypes> kScales{
      {{},           {0, 1, 1},   {0, 1, 1},   {0, 1, 70},   {0, 1, 4},   {208, 1, 1400}, {0, 2, 10},
       {0, 1, 8},    {0, 2, 20},  {80, 2, 20}, {108, 1, 50}, {0, 2, 300}, {0, 2, 600},    {0, 1, 70},
       {0, 1, 1400}, {},          {0, 1, 8},   {},           {0, 1, 50},  {0, 1, 50},     {0, 1, 50},
       {0, 1, 140},  {0, 1, 140}, {0, 1, 6},   {0, 1, 100}}};
  std::vector<std::byte> bytes(formats::byte_size(type, count));
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  const std::size_t block = formats::byte_size(type, formats::block_elements(type));
  std::normal_distribution<float> normal(0, 0.1F * factor);
  for (std::size_t at = 0; at < bytes.size(); at += block) {
    const float value = normal(random);
    if (type == ElementType::f32) {
      std::memcpy(&bytes[at], &value, 4);
      continue;
    }
    if (type == ElementType::mxfp4) bytes[at] = static_cast<std::byte>(120 + random() % 3);
    // Each of IQ1_M's last four words has a nibble of the scale at its top.
    for (int i = 0; type == ElementType::iq1_m && i < 4; ++i) {
      std::byte& top = bytes[at + 49 + 2 * i];
      top = (top & std::byte{15}) | static_cast<std::byte>(base::float_to_half(value / 8) >> (4 * i) << 4);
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

// The same, with a gate after its attention, and a layer of each recurrent kind. Two have experts, and two
// have only one branch.
inline model::ModelSpec random_recurrent_spec(int window = 0) {
  using namespace model;
  ModelSpec spec = random_spec(window);
  spec.layers[1].attention().output_gate = OutputGate::by_element;
  const Experts experts{
      .count = 5, .chosen = 2, .normalises = true, .expert = {24}, .shared_size = 40, .gates_shared = true};
  const Experts by_sigmoid{
      .count = 3, .chosen = 2, .expert = {24, Activation::squared_relu}, .routing = Routing::sigmoid};
  spec.layers.insert(spec.layers.begin(), {.mixer = DeltaNet{1, 2, 12, 20, 4}, .mlp = experts});
  spec.layers.push_back({.mixer = ShortConv{spec.hidden_size, 3}, .mlp = Mlp{24}});
  spec.layers.push_back({.mixer = Mamba2{2, 16, 2, 12, 4}, .mlp = NoBranch()});
  spec.layers.push_back({.mixer = NoBranch(), .mlp = by_sigmoid});
  return spec;
}

// Two more layers, which read the KV of those two. All have sinks, normed values and inputs of their own.
inline model::ModelSpec random_shared_kv_spec(int window = 0) {
  model::ModelSpec spec = random_spec(window);
  spec.layer_input_size = 32;
  for (const int source : {0, 1}) {
    spec.layers[source].attention().has_sinks = spec.layers[source].attention().v_norm = true;
    spec.layers.push_back(spec.layers[source]);
    spec.layers.back().attention().kv_source = source;
  }
  return spec;
}

// Makes random bfloat16 matrices, and keeps their data.
class RandomMatrices {
 public:
  model::Matrix make(std::mt19937& random, int rows, int columns, float factor = 1) {
    data_.push_back(random_weights(random, formats::ElementType::bf16, rows * columns, factor));
    return {formats::ElementType::bf16, rows, columns, data_.back()};
  }

  std::vector<std::shared_ptr<const void>> borrowed;  // The storage of other matrices of the same model.

 private:
  std::deque<std::vector<std::byte>> data_;
};

// Gives a model the weights that its spec calls for. Every matrix of a layer has a bias.
class RandomWeights {
 public:
  using Role = model::Role;

  RandomWeights(model::Model& model, unsigned seed)
      : model_(model), random_(seed), hidden_(model.spec.hidden_size) {}

  void add_all() {
    const model::ModelSpec& spec = model_.spec;
    model_.linears[Role::embedding] = {matrices_->make(random_, spec.vocabulary_size, hidden_)};
    for (int layer = 0; layer < spec.layer_count(); ++layer) {
      for (const Role role : {Role::mixer_norm, Role::mlp_norm}) add_vector({layer, role}, hidden_);
      std::visit([&](const auto& mixer) { add(layer, mixer); }, spec.layers[layer].mixer);
      if (spec.layers[layer].dense_mlp() != nullptr) add(layer, *spec.layers[layer].dense_mlp());
      if (spec.layers[layer].experts() != nullptr) add(layer, *spec.layers[layer].experts());
    }
    if (spec.layer_input_size > 0) add_layer_inputs(spec.layer_input_size, spec.layer_count());
    if (spec.is_head(model::HeadKind::assistant)) {
      add_linear(Role::feature_projection, hidden_, 2 * spec.embedding_size());
      add_linear(Role::state_projection, spec.embedding_size(), hidden_);
    }
    add_vector(Role::final_norm, hidden_);
    model_.linears[Role::lm_head] = {matrices_->make(random_, spec.vocabulary_size, hidden_)};
    model_.storage = matrices_;
  }

 private:
  void add_linear(model::WeightId id, int rows, int columns) {
    model_.linears[id] = {matrices_->make(random_, rows, columns), random_floats(random_, rows, 0.1F)};
  }

  void add_vector(model::WeightId id, int size, float spread = 0.2F, float mean = 1) {
    model_.norms[id] = random_floats(random_, size, spread, mean);
  }

  void add(int layer, const model::Attention& attention) {
    for (const Role role : {Role::q_norm, Role::k_norm}) add_vector({layer, role}, attention.head_size);
    add_linear({layer, Role::q}, attention.query_size(), hidden_);
    for (const Role role : {Role::k, Role::v}) add_linear({layer, role}, attention.kv_size(), hidden_);
    add_linear({layer, Role::o}, hidden_, attention.query_size());
    if (attention.gate_size() > 0) add_linear({layer, Role::output_gate}, attention.gate_size(), hidden_);
    if (attention.has_sinks) add_vector({layer, Role::sinks}, attention.heads, 1, 2);
    if (attention.v_norm) add_vector({layer, Role::v_norm}, attention.head_size);
  }

  void add_convolution(int layer, int projected, int channels, int taps, int outputs) {
    add_linear({layer, Role::recurrent_input}, projected, hidden_);
    add_vector({layer, Role::convolution}, channels * taps, 0.5F, 0);
    add_vector({layer, Role::convolution_bias}, channels, 0.1F, 0);
    add_linear({layer, Role::recurrent_output}, hidden_, outputs);
  }

  // The state decays slowly, so that a wrong one still shows many tokens later.
  template <class Mixer>
  void add_recurrence(int layer, const Mixer& mixer, int heads, int norm_size) {
    add_convolution(layer, mixer.channels(), mixer.channels(), mixer.taps, mixer.output_size());
    add_linear({layer, Role::recurrent_gate}, mixer.output_size(), hidden_);
    for (const Role role : {Role::write_strength, Role::decay}) add_linear({layer, role}, heads, hidden_);
    add_vector({layer, Role::recurrent_norm}, norm_size);
    add_vector({layer, Role::decay_rate}, heads, 0.005F, -0.03F);
    for (const Role role : {Role::decay_bias, Role::skip}) add_vector({layer, role}, heads);
  }

  void add(int layer, const model::DeltaNet& mixer) {
    add_recurrence(layer, mixer, mixer.value_heads, mixer.value_size);
  }
  void add(int layer, const model::Mamba2& mixer) {
    add_recurrence(layer, mixer, mixer.heads, mixer.output_size());
  }
  void add(int layer, const model::ShortConv& mixer) {
    add_convolution(layer, 3 * mixer.size, mixer.size, mixer.taps, mixer.size);
  }
  static void add(int /*layer*/, model::NoBranch /*none*/) {}

  void add(int layer, const model::Mlp& mlp, int expert = 0) {
    if (mlp.has_gate()) add_linear({layer, Role::gate, expert}, mlp.size, hidden_);
    add_linear({layer, Role::up, expert}, mlp.size, hidden_);
    add_linear({layer, Role::down, expert}, hidden_, mlp.size);
  }

  void add(int layer, const model::Experts& experts) {
    add_linear({layer, Role::router}, experts.count, hidden_);
    add_vector({layer, Role::choice_bias}, experts.count);
    for (int expert = 1; expert <= experts.count; ++expert) add(layer, experts.expert, expert);
    if (experts.gates_shared) add_linear({layer, Role::shared_router}, 1, hidden_);
    if (experts.shared_size > 0) add(layer, model::Mlp{experts.shared_size}, experts.shared_number());
  }

  void add_layer_inputs(int size, int layers) {
    add_linear(Role::layer_embedding, model_.spec.vocabulary_size, layers * size);
    add_linear(Role::layer_input_projection, layers * size, hidden_);
    add_vector(Role::layer_input_norm, size);
    for (int layer = 0; layer < layers; ++layer) {
      add_linear({layer, Role::layer_input_gate}, size, hidden_);
      add_linear({layer, Role::layer_input_output}, hidden_, size);
    }
  }

  model::Model& model_;
  std::mt19937 random_;
  int hidden_;
  std::shared_ptr<RandomMatrices> matrices_ = std::make_shared<RandomMatrices>();
};

inline model::Model random_model(const model::ModelSpec& spec, unsigned seed = 1) {
  model::Model model{spec};
  RandomWeights(model, seed).add_all();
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
  model::HeadSpec eagle3{.feature_layers = {0, 1, 2}, .feature_size = 3 * hidden};
  for (int i = 0; i < head.spec.vocabulary_size; ++i) eagle3.tokens.push_back(2 * i + 1);
  head.spec.drafting_head = eagle3;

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
