#include "model/model.h"

#include "model/load/head_padding.h"
#include "model/load/loaders.h"

namespace octavo::model {

std::vector<Projection> recurrent_projections(const LayerSpec& layer) {
  if (const auto* delta = std::get_if<DeltaNet>(&layer.mixer)) {
    return {{Role::recurrent_input, delta->channels()},
            {Role::recurrent_gate, delta->output_size()},
            {Role::write_strength, delta->value_heads},
            {Role::decay, delta->value_heads}};
  }
  if (const auto* mamba = std::get_if<Mamba2>(&layer.mixer)) {
    return {{Role::recurrent_input, mamba->channels()},
            {Role::recurrent_gate, mamba->output_size()},
            {Role::decay, mamba->heads}};
  }
  if (const auto* conv = std::get_if<ShortConv>(&layer.mixer))
    return {{Role::recurrent_input, 3 * conv->size}};
  return {};
}

void add_position_and_type(const float* positions, const float* types, int position, int type,
                           std::span<float> embedding) {
  const std::size_t size = embedding.size();
  for (std::size_t i = 0; i < size; ++i)
    embedding[i] = embedding[i] + types[type * size + i] + positions[position * size + i];
}

Model load_model(const formats::ModelSource& source) {
  Model model = source.is_folder() ? load_folder(source.path) : load_gguf(source);
  if (model.spec.is_encoder()) pad_heads(model);
  return model;
}

}  // namespace octavo::model
