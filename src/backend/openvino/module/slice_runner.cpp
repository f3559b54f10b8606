#include "backend/openvino/module/slice_runner.h"

#include <algorithm>

namespace octavo::openvino {

SliceRunner::SliceRunner(const Shared& shared, Program& program, const KvPool& pool)
    : model_(shared.model),
      spec_(shared.model.spec),
      batch_(shared.batch),
      slice_(shared.slice),
      cache_(shared.cache),
      lm_head_(shared.lm_head),
      program_(program) {
  const Program::Size tier = program.select({slice_.places_read(), slice_.size()}, pool, cache_.capacity());
  write_embeddings(shared.pad_token);
  if (spec_.eagle3) write_eagle3_inputs(*spec_.eagle3);
  for (int layer = 0; layer < spec_.layer_count(); ++layer) {
    if (spec_.first_layer_with_same(&model::Attention::rope, layer) == layer) write_rotations(layer);
    const std::optional<model::QueryScale>& scale = spec_.attention(layer).query_scale;
    if (scale && spec_.first_layer_with_same(&model::Attention::query_scale, layer) == layer)
      write_query_scales(layer, *scale);
    if (mask_layer(spec_, layer) == layer)
      slice_.write_mask(spec_.attention(layer), tier.places, tier.rows, program.data({Port::mask, layer}));
  }
  program.start(wants_output());
}

bool SliceRunner::advance() {
  if (!program_.advance()) return false;
  store_new_rows();
  for (int column = 0; column < slice_.size(); ++column) hand_out(column);
  return true;
}

// The host looks the embeddings up, because an NPU is slow at that.
void SliceRunner::write_embeddings(Token pad_token) {
  const model::Matrix& embedding = model_.embedding();
  const std::size_t size = spec_.hidden_size;
  float* rows = program_.data({spec_.eagle3 ? Port::embedding : Port::hidden});
  for (int column = 0; column < program_.rows(); ++column) {
    const Token token = column < slice_.size() ? slice_[column].row->token : pad_token;
    formats::to_floats(embedding.type, embedding.row(token), {rows + column * size, size});
  }
  for (float& value : std::span(rows, program_.rows() * size)) value *= spec_.embedding_scale;
}

void SliceRunner::write_eagle3_inputs(const model::Eagle3& eagle3) {
  for (const backend::Input input : {backend::Input::features, backend::Input::state}) {
    const bool is_state = input == backend::Input::state;
    const std::size_t size = is_state ? spec_.hidden_size : eagle3.feature_size;
    float* rows = program_.data({is_state ? Port::state : Port::features});
    std::fill_n(rows, program_.rows() * size, 0.0F);
    program_.data({Port::shares})[is_state ? 1 : 0] = input == batch_.input ? 1 : 0;
    for (int column = 0; input == batch_.input && column < slice_.size(); ++column) {
      if (const float* given = slice_[column].row->input) std::copy_n(given, size, rows + column * size);
    }
  }
}

void SliceRunner::write_rotations(int layer) {
  const model::Attention& attention = spec_.attention(layer);
  const std::size_t half = attention.head_size / 2;
  float* cosines = program_.data({Port::cosines, layer});
  float* sines = program_.data({Port::sines, layer});
  for (int column = 0; column < program_.rows(); ++column, cosines += 2 * half, sines += 2 * half) {
    for (std::size_t pair = 0; pair < half; ++pair) {
      const model::CosSin rotation = attention.rope.rotation(position(column), pair);
      cosines[pair] = cosines[half + pair] = rotation.cosine;
      sines[pair] = sines[half + pair] = rotation.sine;
    }
  }
}

void SliceRunner::write_query_scales(int layer, const model::QueryScale& scale) {
  float* scales = program_.data({Port::query_scales, layer});
  for (int column = 0; column < program_.rows(); ++column) scales[column] = scale.at(position(column));
}

bool SliceRunner::wants_output() const {
  for (int column = 0; column < slice_.size(); ++column) {
    if (slice_[column].row->wants_logits || slice_[column].row->wants_features) return true;
  }
  return std::ranges::count(batch_.tap_layers, spec_.layer_count()) > 0;
}

void SliceRunner::store_new_rows() {
  const std::size_t size = spec_.attention(0).head_size;
  for (int column = 0; column < slice_.size(); ++column) {
    const BatchRow& row = slice_[column];
    if (row.row->read_only) continue;
    const int slot = row.segment->past + row.index;
    const bool fits = cache_.write(
        row.segment->pages[slot / cache_.page_tokens()], slot % cache_.page_tokens(), program_.rows() * size,
        [&](int layer, KvPool::Half half) {
          return program_.data({half == KvPool::keys ? Port::keys : Port::values, layer}) + column * size;
        });
    if (!fits && row.segment->is_out_of_range != nullptr) *row.segment->is_out_of_range = true;
  }
}

void SliceRunner::hand_out(int column) {
  const BatchRow& row = slice_[column];
  const std::size_t size = spec_.hidden_size;
  const auto hidden = [&](int layer) { return program_.data({Port::hidden, layer}) + column * size; };
  const auto copy_layers = [&](std::span<const int> layers, std::span<float> out, std::size_t first) {
    for (const int layer : layers) std::copy_n(hidden(layer), size, &out[first++ * size]);
  };
  copy_layers(batch_.tap_layers, batch_.taps, slice_.batch_index(column) * batch_.tap_layers.size());
  if (row.row->wants_features) copy_layers(row.segment->feature_layers, batch_.features, row.feature_row);
  if (row.row->wants_logits) {
    lm_head_.add(hidden(spec_.layer_count()),
                 &batch_.logits[static_cast<std::size_t>(row.logits_row) * spec_.vocabulary_size]);
  }
}

}  // namespace octavo::openvino
