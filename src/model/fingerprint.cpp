#include "model/fingerprint.h"

#include <array>
#include <type_traits>

namespace octavo::model {
namespace {

// A structured binding must name all of a struct's fields. So a new field does not compile until it is in
// its list, and a fingerprint cannot miss it.
#define OCTAVO_WRITE_FIELDS(Struct, ...) \
  void write(const Struct& whole) {      \
    const auto& [__VA_ARGS__] = whole;   \
    write_each(__VA_ARGS__);             \
  }

class Serialiser {
 public:
  template <class... Values>
  static std::vector<std::byte> bytes_of(const Values&... values) {
    Serialiser serialiser;
    serialiser.write_each(values...);
    return std::move(serialiser.bytes_);
  }

 private:
  OCTAVO_WRITE_FIELDS(ModelSpec, family, vocabulary_size, hidden_size, stated_mlp_size, context, norm_epsilon,
                      embedding_scale, layers, drafting_head, logit_cap, layer_input_size, norm_kind,
                      token_types)
  OCTAVO_WRITE_FIELDS(LayerSpec, norms, mixer, mlp, scales_output)
  OCTAVO_WRITE_FIELDS(Attention, heads, kv_heads, head_size, window, first_slot, qk_norm, rope, query_scale,
                      output_gate, v_norm, has_sinks, kv_source, sees_ahead)
  OCTAVO_WRITE_FIELDS(DeltaNet, key_heads, value_heads, key_size, value_size, taps, cycles_key_heads)
  OCTAVO_WRITE_FIELDS(ShortConv, size, taps)
  OCTAVO_WRITE_FIELDS(Mamba2, heads, head_size, groups, state_size, taps)
  OCTAVO_WRITE_FIELDS(QueryScale, beta, period)
  OCTAVO_WRITE_FIELDS(Rope, kind, frequencies, magnitude, short_frequencies, short_context, axes)
  OCTAVO_WRITE_FIELDS(Mlp, size, activation)
  OCTAVO_WRITE_FIELDS(Experts, count, chosen, normalises, expert, shared_size, gates_shared, routing, epsilon,
                      scale)
  OCTAVO_WRITE_FIELDS(MlpAndExperts, mlp, experts)
  OCTAVO_WRITE_FIELDS(HeadSpec, feature_layers, feature_size, feature_norms, norm_before_residual,
                      feeds_normed_state, tokens, kind)
  OCTAVO_WRITE_FIELDS(RowOrder, head_size, rotating_pairs, interleaved, parts, part)
  static void write(NoBranch /*nothing*/) {}

  template <class... Values>
  void write_each(const Values&... values) {
    (write(values), ...);
  }

  template <class Value>
  void write(const Value& value) {
    if constexpr (std::is_arithmetic_v<Value> || std::is_enum_v<Value>) {
      for (const std::byte byte : std::as_bytes(std::span(&value, 1))) bytes_.push_back(byte);
    } else {
      write(value.size());  // Whatever has no overload must be a string or a vector.
      for (const auto& element : value) write(element);
    }
  }

  template <class Value>
  void write(const std::optional<Value>& optional) {
    write(optional.has_value());
    if (optional) write(*optional);
  }

  template <class... Alternatives>
  void write(const std::variant<Alternatives...>& variant) {
    write(variant.index());
    std::visit([this](const auto& held) { this->write(held); }, variant);
  }

  std::vector<std::byte> bytes_;
};

#undef OCTAVO_WRITE_FIELDS

}  // namespace

std::vector<std::byte> serialise(const ModelSpec& spec) { return Serialiser::bytes_of(spec); }

// Saved sequences hold this hash. So it has no number of a Role or of a type, which a new one would shift.
void add_weights(base::Hasher& hasher, const Model& model) {
  for (const auto& [id, linear] : model.linears) {
    const auto& [type, rows, columns, data, order, scales, make_row, group, origin] = linear.weight;
    hasher
        .add(Serialiser::bytes_of(id.layer, id.expert, formats::type_name(type), rows, columns, order,
                                  linear.bias, linear.scale))
        .add(data)
        .add(scales);
    if (linear.rotation) hasher.add(linear.rotation->scales);
    if (model.evict) model.evict(data);
  }
  for (const auto& [id, norm] : model.norms) hasher.add(Serialiser::bytes_of(id.layer, norm));
  for (const auto& entry : model.norm_biases) hasher.add(entry.second);
  if (model.merged_adapter) hasher.add(*model.merged_adapter);
}

base::Digest identify(const Model& model) {
  base::Hasher hasher;
  add_weights(hasher, model);
  return hasher.digest();
}

base::Digest identify_with_spec(const Model& model) {
  base::Hasher hasher;
  add_weights(hasher.add(serialise(model.spec)), model);
  return hasher.digest();
}

base::Digest identify_outline(const Model& model) {
  const ModelSpec& spec = model.spec;
  const Attention& attention = spec.main_attention();
  base::Hasher hasher;
  hasher.add(std::array{spec.vocabulary_size, spec.hidden_size, spec.stated_mlp_size, attention.heads,
                        attention.kv_heads});
  if (spec.is_encoder()) return hasher.digest();  // Nothing of an encoder is ever saved.
  for (int layer = 0; layer < spec.layer_count(); ++layer) {
    if (spec.layers[layer].has_mixer()) hasher.add(model.norms.at({layer, Role::mixer_norm}));
    if (spec.layers[layer].has_mlp()) hasher.add(model.norms.at({layer, Role::mlp_norm}));
  }
  return hasher.add(model.final_norm()).digest();
}

}  // namespace octavo::model
