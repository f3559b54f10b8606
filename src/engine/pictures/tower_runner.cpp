#include "engine/pictures/tower_runner.h"

#include <cmath>
#include <numeric>

#include "backend/cpu/instruction_set.h"

namespace octavo::engine {
namespace {

// Four bits would need a calibration on pictures.
cpu::Settings tower_settings(cpu::Settings settings) {
  if (settings.weights == cpu::WeightMode::q4) settings.weights = cpu::WeightMode::automatic;
  settings.kv = settings.weights == cpu::WeightMode::native ? cpu::KvType::f32 : cpu::KvType::k16v8;
  settings.sparse.reset();
  settings.on_pack = {};
  return settings;
}

void add_linear(base::Hasher& hasher, const model::Linear& linear) {
  hasher.add(linear.weight.data).add(linear.bias);
}

// A layer norm if there are biases, and otherwise an RMS norm.
void normalise_row(std::span<float> row, std::span<const float> weights, std::span<const float> biases,
                   float epsilon) {
  const auto size = static_cast<double>(row.size());
  const double mean = biases.empty() ? 0 : std::accumulate(row.begin(), row.end(), 0.0) / size;
  double squares = 0;
  for (const float value : row) squares += (value - mean) * (value - mean);
  const double factor = 1 / std::sqrt(squares / size + epsilon);
  for (std::size_t i = 0; i < row.size(); ++i)
    row[i] = static_cast<float>((row[i] - mean) * factor * weights[i] + (biases.empty() ? 0 : biases[i]));
}

// The patches of a tile, with those of each token's block together.
std::vector<model::PatchPlace> patches_by_block(int rows, int columns, int merge) {
  std::vector<model::PatchPlace> places;
  for (int top = 0; top < rows; top += merge) {
    for (int left = 0; left < columns; left += merge) {
      for (int i = 0; i < merge * merge; ++i)
        places.push_back({top + i / merge, left + i % merge, rows, columns});
    }
  }
  return places;
}

void append_patch(const model::Tower& tower, const formats::Pixels& picture, int left, int top,
                  std::vector<float>& out) {
  for (int channel = 0; channel < formats::Pixels::kChannels; ++channel) {
    for (int y = top; y < top + tower.patch; ++y) {
      for (int x = left; x < left + tower.patch; ++x) {
        const float value = picture.at(x, y)[channel];
        out.push_back((value / 255 - tower.mean[channel]) / tower.deviation[channel]);
      }
    }
  }
}

}  // namespace

TowerRunner::TowerRunner(const model::Tower& tower, const cpu::Settings& settings)
    : tower_(tower),
      backend_(cpu::make_backend(tower.encoder, tower_settings(settings))),
      kernels_(*cpu::choose_instruction_set(settings.instruction_set).kernels),
      patch_projection_(tower.patch_projection, kernels_, *backend_->pool()),
      pages_(tower.encoder.spec.context / backend_->layout().page_tokens + 1),
      output_layer_(tower.encoder.spec.layer_count()) {
  std::iota(pages_.begin(), pages_.end(), 0);
  backend_->reserve_pages(static_cast<int>(pages_.size()));
  base::Hasher hasher;
  hasher.add(backend_->fingerprint()).add(tower.mean).add(tower.deviation).add(std::array{tower.filter});
  hasher.add(tower.position_table_digest).add(tower.shift).add(tower.factor).add(tower.merged_norm);
  add_linear(hasher, tower.patch_projection);
  for (const model::Linear& linear : tower.projections) {
    projections_.emplace_back(linear, kernels_, *backend_->pool());
    add_linear(hasher, linear);
  }
  fingerprint_ = hasher.digest();
}

void TowerRunner::start(const formats::Pixels& picture, int x, int y, formats::PictureSize tile) {
  const int patch = tower_.patch;
  const std::vector<model::PatchPlace> places =
      patches_by_block(tile.height / patch, tile.width / patch, tower_.merge);
  std::vector<float> pixels;
  pixels.reserve(tile.area() * formats::Pixels::kChannels);
  for (const model::PatchPlace place : places)
    append_patch(tower_, picture, x + place.column * patch, y + place.row * patch, pixels);
  inputs_ = patch_projection_(pixels);
  outputs_.resize(inputs_.size());
  rows_.clear();
  for (const model::PatchPlace place : places) {
    const int index = static_cast<int>(rows_.size());
    float* input = &inputs_[rows_.size() * patch_projection_.outputs()];
    tower_.add_position(place, input);
    rows_.push_back({.parent = index - 1,
                     .wants_features = true,
                     .input = input,
                     .ahead = static_cast<int>(places.size()) - 1 - index,
                     .rope_offsets = {0, place.row, place.column}});
  }
  segment_ = {.pages = pages_, .rows = rows_, .feature_layers = {&output_layer_, 1}};
  backend_->start({.segments = {&segment_, 1}, .features = outputs_});
}

std::vector<float> TowerRunner::merged_blocks() {
  const model::Model& encoder = tower_.encoder;
  const std::size_t width = encoder.spec.hidden_size,
                    block = static_cast<std::size_t>(tower_.merge) * tower_.merge;
  const float epsilon = encoder.spec.norm_epsilon;
  for (std::size_t at = 0; at < outputs_.size() && encoder.norms.contains(model::Role::final_norm);
       at += width)
    normalise_row({&outputs_[at], width}, encoder.final_norm(),
                  encoder.norm_biases.at(model::Role::final_norm), epsilon);
  if (!tower_.averages) return outputs_;
  std::vector<float> means(outputs_.size() / block);
  for (std::size_t token = 0; token < means.size() / width; ++token) {
    const std::span<float> mean(&means[token * width], width);
    for (std::size_t i = 0; i < width; ++i) {
      for (std::size_t patch = 0; patch < block; ++patch)
        mean[i] += outputs_[(token * block + patch) * width + i];
      mean[i] /= static_cast<float>(block);
      if (!tower_.shift.empty()) mean[i] = (mean[i] - tower_.shift[i]) * tower_.factor[i];
    }
    normalise_row(mean, tower_.merged_norm, {}, epsilon);
  }
  return means;
}

bool TowerRunner::advance(float* vectors) {
  if (!backend_->advance()) return false;
  std::vector<float> values = merged_blocks();
  for (cpu::LoneLinear& projection : projections_) {
    if (&projection != &projections_.front()) {
      const std::size_t count = values.size();
      values.resize(cpu::padded(static_cast<int>(count)));
      kernels_.gate[static_cast<int>(model::Activation::plain_erf_gelu)](values.data(), values.data(),
                                                                         static_cast<int>(values.size()));
      values.resize(count);
    }
    values = projection(values);
  }
  std::ranges::copy(values, vectors);
  return true;
}

}  // namespace octavo::engine
