#include "model/towers/patches.h"

#include <cmath>
#include <numeric>

namespace octavo::model {
namespace {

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

}  // namespace

std::vector<PatchPlace> patches_by_block(const Tower& tower, formats::PictureSize tile) {
  const int rows = tile.height / tower.patch, columns = tile.width / tower.patch, merge = tower.merge;
  std::vector<PatchPlace> places;
  for (int top = 0; top < rows; top += merge) {
    for (int left = 0; left < columns; left += merge) {
      for (int i = 0; i < merge * merge; ++i)
        places.push_back({top + i / merge, left + i % merge, rows, columns});
    }
  }
  return places;
}

void append_patch(const Tower& tower, const formats::Pixels& picture, int left, int top,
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

std::vector<float> merge_patches(const Tower& tower, std::span<float> outputs) {
  const Model& encoder = tower.encoder;
  const std::size_t width = encoder.spec.hidden_size;
  const std::size_t block = static_cast<std::size_t>(tower.merge) * tower.merge;
  const float epsilon = encoder.spec.norm_epsilon;
  if (encoder.norms.contains(Role::final_norm)) {
    for (std::size_t at = 0; at < outputs.size(); at += width)
      normalise_row(outputs.subspan(at, width), encoder.final_norm(),
                    encoder.norm_biases.at(Role::final_norm), epsilon);
  }
  if (!tower.averages) return {outputs.begin(), outputs.end()};
  std::vector<float> means(outputs.size() / block);
  for (std::size_t token = 0; token < means.size() / width; ++token) {
    const std::span<float> mean(&means[token * width], width);
    for (std::size_t i = 0; i < width; ++i) {
      for (std::size_t patch = 0; patch < block; ++patch)
        mean[i] += outputs[(token * block + patch) * width + i];
      mean[i] /= static_cast<float>(block);
      if (!tower.shift.empty()) mean[i] = (mean[i] - tower.shift[i]) * tower.factor[i];
    }
    normalise_row(mean, tower.merged_norm, {}, epsilon);
  }
  return means;
}

}  // namespace octavo::model
