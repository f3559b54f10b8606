#include "backend/openvino/run/slice_runner.h"

#include <algorithm>

namespace octavo::openvino {

SliceRunner::SliceRunner(const Shared& shared, Program& program)
    : shared_(shared),
      source_(program.plan().source()),
      spec_(source_.model.spec),
      slice_(shared.slice),
      program_(program) {
  program.select({slice_.places_read(KvGroup::full), slice_.places_read(KvGroup::windowed), slice_.size()},
                 shared.cache);
  write_embeddings();
  if (spec_.drafting_head) write_head_inputs();
  for (int layer = 0; layer < spec_.layer_count(); ++layer) {
    if (spec_.layers[layer].has_attention()) write_attention_inputs(layer);
  }
  instructions_left_ = program.instructions(wants_output());
}

bool SliceRunner::advance() {
  if (!instructions_left_.empty()) {
    const Program::Instruction& next = instructions_left_.front();
    if (next.kind == Step::run_graph) program_.run(*next.call);
    if (next.kind == Step::recur) recur(next.layer);
    if (next.kind == Step::mix_experts) mix_experts(next.layer);
    instructions_left_ = instructions_left_.subspan(1);
  }
  if (!instructions_left_.empty()) return false;
  store_new_rows();
  for (int column = 0; column < slice_.size(); ++column) hand_out(column);
  return true;
}

float* SliceRunner::scratch_for(const HostRows& rows) const {
  shared_.scratch.resize(std::max(shared_.scratch.size(), rows.width()));
  return shared_.scratch.data();
}

// The host looks the embeddings up, because an NPU is slow at that.
void SliceRunner::write_embeddings() {
  const auto write = [&](Port port, float factor, const auto& look_up) {
    const HostRows rows = rows_of(port);
    float* values = scratch_for(rows);
    for (int column = 0; column < rows.rows(); ++column) {
      look_up(column < slice_.size() ? slice_[column].row->token : source_.settings.pad_token, values);
      rows.write(column, values, factor);
    }
  };
  const model::Matrix& embedding = source_.model.embedding();
  const float factor = spec_.drafting_head ? source_.ranges.embedding() : source_.ranges.residual();
  write({spec_.drafting_head ? Port::embedding : Port::hidden}, factor / spec_.embedding_scale,
        [&](Token token, float* out) { embedding.read_floats(token, out); });
  for (int column = 0; column < slice_.size() && !spec_.drafting_head; ++column) {
    if (const float* given = slice_[column].row->input) rows_of({Port::hidden}).write(column, given, factor);
  }
  if (spec_.layer_input_size > 0)
    write({Port::layer_embeddings}, 1,
          [&](Token token, float* out) { shared_.layer_embeddings.read(token, out); });
}

void SliceRunner::write_head_inputs() {
  const bool has_state = shared_.batch.input == backend::Input::state;
  rows_of({Port::shares}).write(0, std::array{has_state ? 0.0F : 1.0F, has_state ? 1.0F : 0.0F}.data());
  for (const Port::Kind kind : {Port::features, Port::state}) rows_of({kind}).clear_from(0);
  const HostRows rows = rows_of({has_state ? Port::state : Port::features});
  for (int column = 0; column < slice_.size(); ++column) {
    if (const float* given = slice_[column].row->input)
      rows.write(column, given, has_state ? source_.ranges.residual() : source_.ranges.embedding());
  }
}

void SliceRunner::write_attention_inputs(int layer) {
  if (rope_layer(spec_, layer) == layer) write_rotations(layer);
  const std::optional<model::QueryScale>& scale = spec_.attention(layer).query_scale;
  if (scale && spec_.first_layer_with_same(&model::Attention::query_scale, layer) == layer) {
    const HostRows rows = rows_of({Port::query_scales, layer});
    for (int column = 0; column < rows.rows(); ++column)
      rows.write(column, std::array{scale->at(position(column))}.data());
  }
  if (mask_layer(spec_, layer) != layer) return;
  const HostRows mask = rows_of({Port::mask, layer});
  const int places = program_.selected_tier().places_of(kv_group(spec_, layer));
  if (mask.has_halves()) {
    slice_.write_mask(layer, places, mask.rows(), base::float_to_half(kMasked),
                      reinterpret_cast<std::uint16_t*>(mask.row(0)));
  } else {
    slice_.write_mask(layer, places, mask.rows(), kMasked, reinterpret_cast<float*>(mask.row(0)));
  }
}

void SliceRunner::write_rotations(int layer) {
  const HostRows cosines = rows_of({Port::cosines, layer}), sines = rows_of({Port::sines, layer});
  const std::size_t size = cosines.width(), half = size / 2;
  shared_.scratch.resize(std::max(shared_.scratch.size(), 2 * size));
  float* both = shared_.scratch.data();
  for (int column = 0; column < cosines.rows(); ++column) {
    const model::RopeOffsets offsets =
        column < slice_.size() ? slice_[column].row->rope_offsets : model::RopeOffsets();
    for (std::size_t pair = 0; pair < half; ++pair) {
      const model::CosSin rotation = spec_.attention(layer).rope.rotation(position(column), pair, offsets);
      both[pair] = both[half + pair] = rotation.cosine;
      both[size + pair] = both[size + half + pair] = rotation.sine;
    }
    cosines.write(column, both);
    sines.write(column, both + size);
  }
}

bool SliceRunner::wants_output() const {
  for (int column = 0; column < slice_.size(); ++column) {
    if (slice_[column].row->wants_logits || slice_[column].row->wants_features) return true;
  }
  return std::ranges::any_of(shared_.batch.tap_layers,
                             [&](int layer) { return layer > spec_.last_storing_layer(); });
}

void SliceRunner::recur(int layer) const {
  constexpr int kRowsPerTask = 8;
  cpu::RecurrentLayers& recurrent = shared_.recurrent;
  int width = 0;
  for (const model::Projection& projection : recurrent.projections_of(layer)) width += projection.size;
  const HostRows projections = rows_of({Port::projections, 0, width}),
                 results = rows_of({Port::recurred, 0, spec_.layers[layer].mixed_size()});
  shared_.pool.run_in_groups(slice_.size(), kRowsPerTask, [&](int column, int) {
    projections.read(column, recurrent.projections()[slice_.batch_index(column)]);
  });
  // Rows of the other stage may lie between those of the slice.
  for (int first = 0, end = 0; first < slice_.size(); first = end) {
    for (++end; end < slice_.size() && slice_.batch_index(end) == slice_.batch_index(end - 1) + 1;) ++end;
    recurrent.recur(layer, slice_.batch_index(first), slice_.batch_index(end - 1) + 1);
  }
  const float factor = source_.ranges.branch(layer, model::Role::recurrent_output);
  shared_.pool.run_in_groups(slice_.size(), kRowsPerTask, [&](int column, int) {
    results.write(column, recurrent.finish_output(layer, slice_.batch_index(column)), factor);
  });
  results.clear_from(slice_.size());
}

void SliceRunner::mix_experts(int layer) const {
  program_.experts().run(
      layer, slice_.size(), rows_of({Port::router_scores, 0, spec_.layers[layer].experts()->count}),
      rows_of({Port::expert_input, 0, spec_.hidden_size}), rows_of({Port::expert_sum, 0, spec_.hidden_size}));
}

// Neighbouring rows of one page are stored together.
void SliceRunner::store_new_rows() const {
  const KvPool::Source source = [this](int layer, KvHalf half) {
    const HostRows rows = rows_of({half == KvHalf::keys ? Port::keys : Port::values, layer});
    return NewRows{rows.row(0), program_.plan().stage().kv, program_.rows()};
  };
  const int page_tokens = shared_.cache.page_tokens();
  for (int first = 0, count = 1; first < slice_.size(); first += count) {
    const BatchRow& row = slice_[first];
    const int slot = row.segment->past + row.index;
    const auto follows = [&](const BatchRow& next) {
      return next.segment == row.segment && next.index == row.index + count &&
             next.row->read_only == row.row->read_only;
    };
    for (count = 1; first + count < slice_.size() && (slot + count) % page_tokens != 0 &&
                    follows(slice_[first + count]);)
      ++count;
    if (row.row->read_only) continue;
    const bool fits =
        shared_.cache.write(row.segment->pages[slot / page_tokens], slot % page_tokens, source, first, count);
    if (!fits && row.segment->is_out_of_range != nullptr) *row.segment->is_out_of_range = true;
  }
}

void SliceRunner::hand_out(int column) const {
  const BatchRow& row = slice_[column];
  const backend::Batch& batch = shared_.batch;
  const std::size_t size = spec_.hidden_size, logits_row = row.logits_row;
  const auto read_layers = [&](std::span<const int> layers, std::span<float> out, std::size_t first) {
    for (const int layer : layers)
      rows_of({Port::hidden, layer}).read(column, &out[first++ * size], source_.ranges.residual());
  };
  read_layers(batch.tap_layers, batch.taps, slice_.batch_index(column) * batch.tap_layers.size());
  if (row.row->wants_features) read_layers(row.segment->feature_layers, batch.features, row.feature_row);
  if (!row.row->wants_logits) return;
  const HostRows last = rows_of({Port::hidden, spec_.layer_count()});
  float* output = batch.last_outputs.empty() ? scratch_for(last) : &batch.last_outputs[logits_row * size];
  last.read(column, output, source_.ranges.residual());
  shared_.lm_head.add(output, &batch.logits[logits_row * spec_.vocabulary_size]);
}

}  // namespace octavo::openvino
