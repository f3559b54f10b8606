#include "engine/pictures/tower_runner.h"

#include <algorithm>
#include <numeric>

#include "backend/cpu/instruction_set.h"
#include "model/towers/patches.h"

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
  const std::vector<model::PatchPlace> places = model::patches_by_block(tower_, tile);
  std::vector<float> pixels;
  pixels.reserve(tile.area() * formats::Pixels::kChannels);
  for (const model::PatchPlace place : places)
    model::append_patch(tower_, picture, x + place.column * patch, y + place.row * patch, pixels);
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

bool TowerRunner::advance(float* vectors) {
  if (!backend_->advance()) return false;
  std::vector<float> values = model::merge_patches(tower_, outputs_);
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
