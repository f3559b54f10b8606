#include "backend/openvino/module/weights.h"

#include <algorithm>
#include <array>
#include <openvino/op/constant.hpp>

#include "base/fail.h"
#include "base/os/system.h"

namespace octavo::openvino {

using namespace nodes;

Weights::Weights(const model::Model& model, WeightMode mode, int threads, Lifetime lifetime)
    : model_(model), mode_(mode), lifetime_(lifetime), pool_(threads) {
  for (const auto& [id, linear] : model.linears) {
    if (id.role == model::Role::embedding) continue;  // The host looks it up.
    bytes_[format_of(id).name()] += bytes_in(format_of(id), linear.weight);
  }
  if (bytes() > base::usable_memory()) {
    fail(ErrorKind::out_of_memory,
         "the weights take {} as {}, and this machine has {}; use weights q4 or a smaller model",
         base::format_bytes(bytes()), description(), base::format_bytes(base::usable_memory()));
  }
}

MatrixFormat Weights::format_of(model::WeightId id) const {
  return choose_format(model_.linears.at(id).weight, id.role, mode_);
}

std::size_t Weights::bytes() const {
  std::size_t total = 0;
  for (const auto& entry : bytes_) total += entry.second;
  return total;
}

std::string Weights::description() const {
  std::multimap<std::size_t, std::string, std::greater<>> largest_first;
  for (const auto& entry : bytes_) largest_first.emplace(entry.second, entry.first);
  std::string text;
  for (const auto& entry : largest_first) text += (text.empty() ? "" : "+") + entry.second;
  return text;
}

Value Weights::matrix(model::WeightId id) {
  const model::Matrix& source = model_.linears.at(id).weight;
  const MatrixFormat format = format_of(id);
  std::shared_ptr<ConvertedMatrix> held = converted_[id].lock();
  if (!held) {
    converted_[id] = held = std::make_shared<ConvertedMatrix>(source, format, pool_);
    if (lifetime_ == Lifetime::whole_run) kept_.push_back(held);
    if (model_.evict) model_.evict(source.data);
  }
  const auto constant = [&](ov::element::Type type, const ov::Shape& shape, const void* data) -> Value {
    return std::make_shared<ov::op::v0::Constant>(type, shape, data, held);
  };

  const std::array types{ov::element::f32, ov::element::f16, ov::element::i8, ov::element::i4};
  const std::size_t rows = source.rows;
  const std::size_t group = format.group;
  const std::size_t groups = source.columns / group;
  ov::Shape shape = groups > 1 ? ov::Shape{rows, groups, group} : ov::Shape{rows, group};
  Value weights = constant(types[format.type], shape, held->values.data());
  if (format.is_integer()) {
    shape.back() = 1;
    weights = convert(weights, ov::element::f16) * constant(ov::element::f16, shape, held->scales.data());
    if (groups > 1) weights = reshape(weights, {source.rows, source.columns});
  }
  return convert(weights, ov::element::f32);
}

}  // namespace octavo::openvino
