#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "octavo/token.h"

// A model's architecture as plain data. forward.h gives it its meaning.
namespace octavo::model {

struct CosSin {
  float cosine, sine;
};

// What is added to a row's position for each of RoPE's axes: the sequence, and a picture's rows and columns.
using RopeOffsets = std::array<int, 3>;

// Rotates elements i and i + head_size / 2 of an attention head by the angle position * frequencies[i].
struct Rope {
  bool operator==(const Rope&) const = default;
  CosSin rotation(int position, std::size_t pair, const RopeOffsets& offsets = {}) const;

  std::string kind = "default";    // For display only: the scaling is already in the frequencies.
  std::vector<float> frequencies;  // Pairs past its end do not rotate, so a layer without RoPE has none.
  float magnitude = 1;             // Multiplies the cosine and the sine (YaRN and LongRoPE).
  // LongRoPE has other frequencies for a context of up to `short_context` tokens.
  std::vector<float> short_frequencies;
  int short_context = 0;
  std::vector<std::uint8_t> axes;  // By pair. If it is empty, all follow the sequence.
};

// Multiplies the queries at a position by 1 + beta * ln(1 + floor(position / period)). This keeps attention
// sharp in a long context.
struct QueryScale {
  bool operator==(const QueryScale&) const = default;
  float at(int position) const;

  float beta = 0;
  int period = 1;
};

// The result of attention may be scaled by the sigmoid of a projection, with a number for each element or
// head.
enum class OutputGate { none, by_element, by_head };

// Which later rows a row sees. In an encoder, a window reaches as far ahead as back.
enum class SeesAhead { never, within_picture, always };

struct Attention {
  int group() const { return heads / kv_heads; }  // The query heads that share a KV head.
  int query_size() const { return heads * head_size; }
  int kv_size() const { return kv_heads * head_size; }
  int gate_size() const { return std::array{0, query_size(), heads}[static_cast<int>(output_gate)]; }

  int heads = 0;
  int kv_heads = 0;
  int head_size = 0;
  int window = 0;        // How many positions a token sees, itself included, or 0 for all.
  int first_slot = 0;    // Later rows do not see the slots before this one.
  bool qk_norm = false;  // Each query head and key head is normalised before RoPE.
  Rope rope;
  std::optional<QueryScale> query_scale;
  OutputGate output_gate = OutputGate::none;
  bool v_norm = false;           // Each value head is normalised.
  bool has_sinks = false;        // Each head's softmax has one more score, which is learned and has no value.
  std::optional<int> kv_source;  // The earlier layer whose keys and values it reads, in place of its own.
  SeesAhead sees_ahead = SeesAhead::never;
};

// Gated DeltaNet. Queries, keys and values pass a short causal convolution. Each value head then keeps a
// matrix S of [key_size, value_size], and for each token computes
//
//   S = decay * S;  S += key * (strength * (value - S^T key))^T;  result = S^T query
struct DeltaNet {
  int channels() const { return 2 * key_heads * key_size + output_size(); }  // Of the convolution.
  int output_size() const { return value_heads * value_size; }
  int key_head_of(int value_head) const {
    return cycles_key_heads ? value_head % key_heads : value_head / (value_heads / key_heads);
  }

  int key_heads = 0;
  int value_heads = 0;
  int key_size = 0;
  int value_size = 0;
  int taps = 0;
  // GGUF orders the value heads so. Undoing that would split the blocks of quantised weights.
  bool cycles_key_heads = false;
};

// LFM's mixer. The input is projected to B, C and x, and the result is C * convolution(B * x).
struct ShortConv {
  int output_size() const { return size; }

  int size = 0;
  int taps = 0;
};

// x, B and C pass a short causal convolution, and the heads of a group share B and C. Each head keeps a
// matrix S of [state_size, head_size], and for each token computes
//
//   S = exp(rate * step) * S + B * (step * x)^T;  result = S^T C + skip * x
struct Mamba2 {
  int channels() const { return output_size() + 2 * groups * state_size; }  // Of the convolution.
  int output_size() const { return heads * head_size; }

  int heads = 0;
  int head_size = 0;
  int groups = 0;
  int state_size = 0;
  int taps = 0;
};

// In Nemotron-H each layer has only one of its two branches.
struct NoBranch {
  static int output_size() { return 0; }
};

enum class Activation {
  silu,
  gelu,          // In its tanh form.
  clamped_silu,  // gpt-oss: gate * sigmoid(1.702 * gate) * (up + 1), with gate at most 7 and up from -7 to 7.
  // These have no gate: the activation applies to `up`.
  squared_relu,
  plain_gelu,
  plain_erf_gelu,
};

// down(activation(gate(x)) * up(x))
struct Mlp {
  bool has_gate() const { return activation < Activation::squared_relu; }

  int size = 0;
  Activation activation = Activation::silu;
};

// How a router's outputs become the experts' weights. With a sigmoid, a bias is added for the choice alone.
enum class Routing { softmax, sigmoid };

// A mixture of experts: for each token, a router chooses a few of many MLPs.
struct Experts {
  // Among a layer's weights, 0 is its own MLP, the experts are 1 to `count`, and the shared one comes last.
  int shared_number() const { return count + 1; }

  int count = 0;
  int chosen = 0;
  bool normalises = false;  // The chosen experts' weights are divided by their sum plus `epsilon`.
  Mlp expert;
  int shared_size = 0;        // If not 0, every token also passes an expert of this size.
  bool gates_shared = false;  // That expert is scaled by the sigmoid of a router of its own.
  Routing routing = Routing::softmax;
  float epsilon = 0;
  float scale = 1;  // Multiplies the chosen experts' weights.
};

// Gemma 4 adds the results of both. Each has its own norms before and after, and the router has one too.
struct MlpAndExperts {
  Mlp mlp;
  Experts experts;
};

// Where a layer has norms. Its two branches are the mixer and the MLP. No norm may follow `Experts`.
enum class Norms {
  before_branches,
  before_and_after_branches,
  after_residual,  // BERT: x = norm(x + branch(x)). The embeddings have a norm too, and there is no final
                   // one.
};

// A layer norm also subtracts the mean, and adds a bias. The norms of attention heads are always RMS norms.
enum class NormKind { rms, layer };

struct LayerSpec {
  bool has_mixer() const { return !std::holds_alternative<NoBranch>(mixer); }
  bool has_attention() const { return std::holds_alternative<Attention>(mixer); }
  bool is_recurrent() const { return has_mixer() && !has_attention(); }
  Attention& attention() { return std::get<Attention>(mixer); }
  const Attention& attention() const { return std::get<Attention>(mixer); }
  int mixed_size() const;  // The width of the mixer's result, before its output projection.

  bool has_mlp() const { return !std::holds_alternative<NoBranch>(mlp); }
  // These two are null if the layer has none.
  const Mlp* dense_mlp() const;
  const Experts* experts() const;

  Norms norms = Norms::before_branches;
  // The part of a layer through which a token sees other tokens.
  std::variant<Attention, DeltaNet, ShortConv, Mamba2, NoBranch> mixer;
  std::variant<Mlp, Experts, MlpAndExperts, NoBranch> mlp;
  bool scales_output = false;  // At its end, the whole residual stream is multiplied by a learned number.
};

enum class HeadKind {
  eagle3,
  // A model's own MTP head. Its residual stream starts from a projection of the token's embedding and the
  // state, and it takes the normed features as the state.
  mtp,
  // Gemma 4's assistant starts in the same way, but is narrower than its target, so its own output is
  // projected to become a state. It has no KV: each layer's `kv_source` is a layer of the target.
  assistant,
};

// What makes a model an EAGLE-3 head, or another head that drafts. Each row pairs a token with a state for
// the token before it: either a projection of the target model's features, or the head's own output. So a row
// depends on no later token and can share that token's slot, and slot 0 has no row.
struct HeadSpec {
  std::vector<int> feature_layers;    // The target's layers whose inputs are the features.
  int feature_size = 0;               // Of all those layers together.
  int feature_norms = 0;              // The equal parts of the features that are each normalised; 0 for none.
  bool norm_before_residual = false;  // The residual stream starts from the normalised state.
  bool feeds_normed_state = false;    // An output passes the final norm before it serves as a state.
  std::vector<Token> tokens;          // The target's token for each logit.
  HeadKind kind = HeadKind::eagle3;
};

struct ModelSpec {
  int layer_count() const { return static_cast<int>(layers.size()); }
  const Attention& attention(int layer) const { return layers[layer].attention(); }

  // The attention that stands for the whole model in a summary: the first with RoPE and without a window, or
  // else the first of all. Every model has some.
  const Attention& main_attention() const;
  const Experts* first_experts() const;  // Null if no layer has any.

  bool is_recurrent() const { return std::ranges::any_of(layers, &LayerSpec::is_recurrent); }

  // An encoder runs each text or picture whole. It keeps no KV, and has no LM head.
  bool is_encoder() const {
    return layers[0].has_attention() && attention(0).sees_ahead == SeesAhead::always;
  }

  bool is_head(HeadKind kind) const { return drafting_head && drafting_head->kind == kind; }
  bool reads_embedding_beside_state(int layer) const { return layer == 0 && is_head(HeadKind::eagle3); }
  int embedding_size() const {
    return is_head(HeadKind::assistant) ? drafting_head->feature_size : hidden_size;
  }

  // The last layer that has KV or a state of its own. Past it, a row matters only to its own outputs.
  int last_storing_layer() const;

  // The largest value of a field or a function of Attention, over the layers that have it.
  template <class Measure>
  int largest(const Measure& measure) const {
    int most = 0;
    for (const LayerSpec& layer : layers) {
      if (layer.has_attention())
        most = std::max(most, static_cast<int>(std::invoke(measure, layer.attention())));
    }
    return most;
  }

  // The first layer whose Attention agrees with that of `layer` in a field or a function. Backends use it to
  // share tables between layers.
  template <class Key>
  int first_layer_with_same(const Key& key, int layer) const {
    int first = 0;
    while (first < layer && (!layers[first].has_attention() ||
                             std::invoke(key, attention(first)) != std::invoke(key, attention(layer))))
      ++first;
    return first;
  }

  // Chooses between LongRoPE's two sets of frequencies, once. A choice by each prompt's length would
  // invalidate the keys in the KV cache.
  void choose_rope_for(int context_tokens);

  // The longest context for which LongRoPE has its short frequencies. Empty for other kinds of RoPE.
  std::optional<int> short_context() const;

  std::string family;
  int vocabulary_size =
      0;  // The number of logits, or 0 in a picture tower. An EAGLE-3 head embeds all of its target's tokens.
  int hidden_size = 0;
  int stated_mlp_size = 0;  // As the model's files give it, even if every layer has experts instead.
  int context = 0;          // The number of positions that the model was trained for.
  float norm_epsilon = 0;
  float embedding_scale = 1;
  std::vector<LayerSpec> layers;
  std::optional<HeadSpec> drafting_head;
  float logit_cap = 0;  // If not 0, a logit x becomes cap * tanh(x / cap).
  // If not 0, each token also has an embedding of this size for each layer, which enters after that layer's
  // MLP.
  int layer_input_size = 0;
  NormKind norm_kind = NormKind::rms;
  // If not 0, an embedding of its position and one of its type are added to each token's.
  int token_types = 0;
};

}  // namespace octavo::model
