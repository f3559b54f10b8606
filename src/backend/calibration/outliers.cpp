#include "backend/calibration/outliers.h"

#include "formats/quantised.h"
#include "model/load/made_rows.h"

namespace octavo::calibration {
namespace {

constexpr int kSpreadColumns = formats::Run::kSize;

bool reads_residual_stream(model::Role role) {
  using enum model::Role;
  return role == q || role == k || role == v || role == up || role == gate;
}

model::Matrix with_rotated_rows(const model::Matrix& stored) {
  const auto rotate = [rotation = model::rotation_matrix(kSpreadColumns)](int /*row*/,
                                                                          std::vector<float>& values) {
    std::vector<float> rotated(values.size());
    for (std::size_t column = 0; column < values.size(); ++column) {
      float* block = &rotated[column / kSpreadColumns * kSpreadColumns];
      const float* factors = &rotation[column % kSpreadColumns * kSpreadColumns];
      for (int i = 0; i < kSpreadColumns; ++i) block[i] += values[column] * factors[i];
    }
    values = std::move(rotated);
  };
  return model::with_changed_rows(stored, stored.columns, rotate);
}

}  // namespace

model::Model with_outliers_spread(model::Model model) {
  const int width = model.spec.hidden_size;
  if (width % kSpreadColumns != 0) return model;
  for (const auto& [id, linear] : model.linears) {
    // Quantised weights would lose more by a second rounding.
    const bool is_float =
        formats::byte_size(linear.weight.type, 256) >= formats::byte_size(formats::ElementType::f16, 256);
    if (reads_residual_stream(id.role) && !is_float) return model;
  }
  const auto rotation =
      std::make_shared<const model::Rotation>(model::Rotation{kSpreadColumns, std::vector<float>(width, 1)});
  for (auto& [id, linear] : model.linears) {
    if (!reads_residual_stream(id.role)) continue;
    linear.weight = with_rotated_rows(linear.weight);
    linear.rotation = rotation;
  }
  return model;
}

}  // namespace octavo::calibration
