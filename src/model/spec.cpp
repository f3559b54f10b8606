#include "model/spec.h"

#include "base/fail.h"
#include "base/math.h"
#include "base/overloaded.h"

namespace octavo::model {

CosSin Rope::rotation(int position, std::size_t pair, const RopeOffsets& offsets) const {
  if (pair >= frequencies.size()) return {1, 0};
  position += offsets[axes.empty() ? 0 : axes[pair]];
  // The angle is rounded to a float first, as it was in training.
  const double angle = static_cast<float>(position) * frequencies[pair];
  const auto [cos, sin] = base::math::cos_sin(angle);
  return {static_cast<float>(cos) * magnitude, static_cast<float>(sin) * magnitude};
}

float QueryScale::at(int position) const {
  const int periods = position / period;
  return static_cast<float>(1 + beta * base::math::log(1.0 + periods));
}

int LayerSpec::mixed_size() const {
  return std::visit(base::Overloaded{[](const Attention& attention) { return attention.query_size(); },
                                     [](const auto& other) { return other.output_size(); }},
                    mixer);
}

const Mlp* LayerSpec::dense_mlp() const {
  const auto* both = std::get_if<MlpAndExperts>(&mlp);
  return both != nullptr ? &both->mlp : std::get_if<Mlp>(&mlp);
}

const Experts* LayerSpec::experts() const {
  const auto* both = std::get_if<MlpAndExperts>(&mlp);
  return both != nullptr ? &both->experts : std::get_if<Experts>(&mlp);
}

int ModelSpec::last_storing_layer() const {
  const auto stores = [](const LayerSpec& layer) {
    return layer.has_attention() ? !layer.attention().kv_source : layer.is_recurrent();
  };
  int last = layer_count() - 1;
  while (last > 0 && !stores(layers[last])) --last;
  return last;
}

const Attention& ModelSpec::main_attention() const {
  for (const LayerSpec& layer : layers) {
    if (layer.has_attention() && layer.attention().window == 0 && !layer.attention().rope.frequencies.empty())
      return layer.attention();
  }
  const auto first = std::ranges::find_if(layers, &LayerSpec::has_attention);
  if (first == layers.end())
    fail(ErrorKind::bad_file,
         "the model has no layer with attention, which is not supported; use another model");
  return first->attention();
}

const Experts* ModelSpec::first_experts() const {
  for (const LayerSpec& layer : layers) {
    if (layer.experts() != nullptr) return layer.experts();
  }
  return nullptr;
}

std::optional<int> ModelSpec::short_context() const {
  const Rope& rope = main_attention().rope;
  return rope.short_context > 0 ? std::optional(rope.short_context) : std::nullopt;
}

void ModelSpec::choose_rope_for(int context_tokens) {
  for (LayerSpec& layer : layers) {
    if (!layer.has_attention()) continue;
    Rope& rope = layer.attention().rope;
    if (rope.short_frequencies.empty() || context_tokens > rope.short_context) continue;
    rope = {.kind = "longrope, short", .frequencies = rope.short_frequencies, .magnitude = rope.magnitude};
  }
}

}  // namespace octavo::model
