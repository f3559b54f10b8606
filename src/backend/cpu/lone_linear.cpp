#include "backend/cpu/lone_linear.h"

namespace octavo::cpu {
namespace {

InputForms forms_for(const model::Matrix& matrix) {
  InputForms forms;
  forms.add(stored_format(matrix.type));
  return forms;
}

}  // namespace

LoneLinear::LoneLinear(const model::Linear& source, const Kernels& kernels, base::ThreadPool& pool)
    : inputs_(source.weight.columns),
      outputs_(source.weight.rows),
      memory_(PackedMatrix::bytes_for(source.weight, stored_format(source.weight.type))),
      linear_{PackedMatrix(source.weight, stored_format(source.weight.type), memory_.data()), source.bias},
      packed_(inputs_, forms_for(source.weight), kernels),
      projector_(kernels, pool) {
  linear_.bias.resize(padded(outputs_));
  pool.run(linear_.weight.panels(),
           [&](int panel, int) { linear_.weight.pack_panel(source.weight, panel, kernels); });
}

std::vector<float> LoneLinear::operator()(std::span<const float> in) {
  const std::size_t rows = in.size() / inputs_;
  packed_.resize(static_cast<int>(rows));
  std::vector<float> one(padded(inputs_)), out(rows * outputs_);
  for (std::size_t row = 0; row < rows; ++row) {
    std::ranges::copy(in.subspan(row * inputs_, inputs_), one.begin());
    packed_.set_row(static_cast<int>(row), one.data());
  }
  const Projector::Target target{&linear_, out.data(), static_cast<std::size_t>(outputs_), outputs_};
  projector_.assign(packed_, {&target, 1});
  return out;
}

}  // namespace octavo::cpu
