#include "model/spec.h"

#include <cmath>

#include "base/fail.h"

namespace octavo::model {

CosSin Rope::rotation(int position, std::size_t pair) const {
  if (pair >= frequencies.size()) return {1, 0};
  // The angle is rounded to a float first, as it was in training.
  const double angle = static_cast<float>(position) * frequencies[pair];
  return {static_cast<float>(std::cos(angle)) * magnitude, static_cast<float>(std::sin(angle)) * magnitude};
}

float QueryScale::at(int position) const {
  const int periods = position / period;
  return static_cast<float>(1 + beta * std::log(1.0 + periods));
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
    if (const auto* experts = std::get_if<Experts>(&layer.mlp)) return experts;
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
