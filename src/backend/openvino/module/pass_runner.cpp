#include "backend/openvino/module/pass_runner.h"

#include <algorithm>
#include <cmath>

namespace octavo::openvino {

void PassRunner::run(const KvPool& pool) {
  const model::ModelSpec& spec = model.spec;
  const Program::Size tier = program.select({pass.places_read(), pass.size()}, pool, cache.capacity());
  write_tokens();
  if (model.fusion) write_head_inputs(*model.fusion);
  if (std::ssize(spec.second_rope_layers) < spec.layers) write_rotations(false);
  if (!spec.second_rope_layers.empty()) write_rotations(true);
  for (int layer = 0; layer < spec.layers; ++layer) {
    if (mask_layer(spec, layer) != layer) continue;
    pass.write_mask(spec.windows[layer], tier.places, tier.rows, program.data({Port::mask, layer}));
  }

  bool wants_output = std::ranges::count(batch.tap_layers, spec.layers) > 0;
  for (int column = 0; column < pass.size(); ++column)
    wants_output = wants_output || pass[column].row->wants_logits || pass[column].row->wants_features;
  program.run(wants_output);

  store_new_rows();
  for (int column = 0; column < pass.size(); ++column) hand_out(column);
}

// The embedding is looked up here, in the model's file: an NPU is poor at it.
void PassRunner::write_tokens() {
  const std::size_t size = model.spec.hidden_size;
  float* rows = program.data({model.fusion ? Port::embedding : Port::hidden});
  for (int column = 0; column < program.rows(); ++column) {
    const Token token = column < pass.size() ? pass[column].row->token : pad_token;
    formats::to_floats(model.embedding.type, model.embedding.row(token), {rows + column * size, size});
  }
  for (float& value : std::span(rows, program.rows() * size)) value *= model.spec.embedding_scale;
}

void PassRunner::write_head_inputs(const model::Fusion& fusion) {
  for (const backend::Input input : {backend::Input::features, backend::Input::state}) {
    const bool is_state = input == backend::Input::state;
    const std::size_t size = is_state ? model.spec.hidden_size : fusion.fc.weight.columns;
    float* rows = program.data({is_state ? Port::state : Port::features});
    std::fill_n(rows, program.rows() * size, 0.0F);
    program.data({Port::shares})[is_state ? 1 : 0] = input == batch.input ? 1 : 0;
    for (int column = 0; input == batch.input && column < pass.size(); ++column) {
      if (const float* given = pass[column].row->input) std::copy_n(given, size, rows + column * size);
    }
  }
}

void PassRunner::write_rotations(bool is_second) {
  const model::Rope& rope = is_second ? model.spec.second_rope.value() : model.spec.rope;
  const std::size_t half = model.spec.head_size / 2;
  float* cosines = program.data({Port::cosines, is_second ? 1 : 0});
  float* sines = program.data({Port::sines, is_second ? 1 : 0});
  for (int column = 0; column < program.rows(); ++column, cosines += 2 * half, sines += 2 * half) {
    const int position = column < pass.size() ? pass[column].row->position : 0;
    for (std::size_t i = 0; i < half; ++i) {
      std::tie(cosines[i], sines[i]) = rope.turn(position, i);
      cosines[half + i] = cosines[i];
      sines[half + i] = sines[i];
    }
  }
}

void PassRunner::store_new_rows() {
  const std::size_t size = model.spec.head_size;
  for (int column = 0; column < pass.size(); ++column) {
    const BatchRow& row = pass[column];
    if (row.row->read_only) continue;
    const int slot = row.segment->past + row.index;
    cache.write(
        row.segment->pages[slot / cache.page_tokens()], slot % cache.page_tokens(), program.rows() * size,
        [&](int layer, KvPool::Half half) {
          return program.data({half == KvPool::keys ? Port::keys : Port::values, layer}) + column * size;
        });
  }
}

void PassRunner::hand_out(int column) {
  const BatchRow& row = pass[column];
  const std::size_t size = model.spec.hidden_size;
  const auto hidden = [&](int layer) { return program.data({Port::hidden, layer}) + column * size; };
  const auto copy_layers = [&](std::span<const int> layers, std::span<float> out, std::size_t first) {
    for (const int layer : layers) std::copy_n(hidden(layer), size, &out[first++ * size]);
  };
  copy_layers(batch.tap_layers, batch.taps, pass.batch_index(column) * batch.tap_layers.size());
  if (row.row->wants_features) copy_layers(row.segment->feature_layers, batch.features, row.feature_row);
  if (row.row->wants_logits) {
    head.add(hidden(model.spec.layers),
             &batch.logits[static_cast<std::size_t>(row.logits_row) * model.spec.vocabulary_size]);
  }
}

}  // namespace octavo::openvino
