#include "model/load/tensor_reader.h"

#include <fmt/format.h>

#include "base/fail.h"
#include "base/text_file.h"
#include "model/load/description.h"

namespace octavo::model {

formats::Tensor TensorReader::require(const std::string& name, const std::vector<std::int64_t>& shape) {
  const std::optional<formats::Tensor> tensor = find_(name);
  if (!tensor)
    fail(ErrorKind::bad_file, "{} lacks tensor {}; download or convert the model again", source_, name);
  // Formats differ in the dimensions of size 1 that they keep.
  const auto squeezed = [](std::vector<std::int64_t> sizes) {
    std::erase(sizes, 1);
    return sizes;
  };
  if (squeezed(tensor->shape) != squeezed(shape)) {
    fail(ErrorKind::bad_file, "{}: tensor {} has shape [{}], but the model's settings call for [{}]", source_,
         name, fmt::join(tensor->shape, ", "), fmt::join(shape, ", "));
  }
  read_.insert(name);
  return *tensor;
}

std::vector<float> TensorReader::vector(const std::string& name, int size, RowOrder order) {
  const formats::Tensor tensor = require(name, {size});
  std::vector<float> stored(size);
  formats::to_floats(tensor.type, tensor.data.data(), stored);
  std::vector<float> values(size);
  for (int i = 0; i < size; ++i) values[i] = stored[order.stored_row(i)];
  return values;
}

Matrix TensorReader::matrix(const std::string& name, int rows, int columns) {
  const formats::Tensor tensor = require(name, {rows, columns});
  return {tensor.type, rows, columns, tensor.data};
}

Matrix TensorReader::stacked(const std::string& name, int count, int rows, int columns) {
  const formats::Tensor tensor = require(name, {count, rows, columns});
  const int all_rows = checked_size(std::int64_t{count} * rows, source_, name, kMaxExperts * kMaxExpertSize);
  return {tensor.type, all_rows, columns, tensor.data};
}

Linear TensorReader::linear(const std::string& name, int rows, int columns, RowOrder order) {
  Linear result{matrix(name + ".weight", rows, columns)};
  result.weight.order = order;
  if (contains(name + ".bias")) result.bias = vector(name + ".bias", rows, order);
  return result;
}

void TensorReader::refuse_unread(const std::vector<std::string_view>& names,
                                 std::span<const std::string> unused_prefixes) const {
  for (const std::string_view name : names) {
    // Old checkpoints store RoPE's frequencies, which transformers ignores too.
    if (read_.contains(name) || name.ends_with("rotary_emb.inv_freq")) continue;
    if (std::ranges::any_of(unused_prefixes,
                            [&](const std::string& prefix) { return name.starts_with(prefix); }))
      continue;
    fail(ErrorKind::bad_file,
         "{} has tensor {}, for which the model's settings have no place; this variant is not supported",
         source_, base::printable(name));
  }
}

}  // namespace octavo::model
