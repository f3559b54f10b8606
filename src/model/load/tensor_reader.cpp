#include "model/load/tensor_reader.h"

#include <fmt/format.h>

#include <utility>

#include "base/fail.h"
#include "base/text_file.h"
#include "model/load/description.h"
#include "model/load/made_rows.h"

namespace octavo::model {
namespace {

constexpr std::string_view kFp8 = "F8_E4M3", kBytes = "U8", kIntegers = formats::OpenVinoIr::kIntegers;

}  // namespace

std::optional<formats::Tensor> TensorReader::find_bytes(std::string_view name, std::string_view type) const {
  return find_bytes_ ? find_bytes_(name, type) : std::nullopt;
}

bool TensorReader::contains(std::string_view name) const {
  return find_bytes(name, kFp8) || find_bytes(name, kIntegers) ||
         find_bytes(fmt::format("{}_blocks", name), kBytes) || find_(name);
}

formats::Tensor TensorReader::require(const std::string& name, const std::vector<std::int64_t>& shape,
                                      std::string_view byte_type) {
  const std::optional<formats::Tensor> tensor = byte_type.empty() ? find_(name) : find_bytes(name, byte_type);
  if (!tensor)
    fail(ErrorKind::bad_file, "{} lacks tensor {}; download or convert the model again", source_, name);
  // Formats differ in the dimensions of size 1 that they keep.
  const auto squeezed = [](std::vector<std::int64_t> sizes) {
    std::erase(sizes, 1);
    return sizes;
  };
  if (squeezed(tensor->shape) != squeezed(shape)) {
    fail(ErrorKind::bad_file, "{}: tensor {} has shape [{}], but the model's settings call for [{}]", source_,
         name, fmt::join(tensor->shape, ", "), fmt::join(squeezed(shape), ", "));
  }
  read_.insert(name);
  return *tensor;
}

std::vector<float> TensorReader::flat(const std::string& name, const std::vector<std::int64_t>& shape) {
  const formats::Tensor tensor = require(name, shape);
  std::vector<float> values(formats::count_elements(shape).value_or(0));
  formats::to_floats(tensor.type, tensor.data.data(), values);
  return values;
}

std::vector<std::int64_t> TensorReader::shape_of(const std::string& name) const {
  const std::optional<formats::Tensor> tensor = find_(name);
  if (!tensor || tensor->shape.empty())
    fail(ErrorKind::bad_file, "{} lacks tensor {}; download or convert the model again", source_, name);
  return tensor->shape;
}

std::vector<float> TensorReader::vector(const std::string& name, int size, RowOrder order) {
  const std::vector<float> stored = flat(name, {size});
  std::vector<float> values(size);
  for (int i = 0; i < size; ++i) values[i] = stored[order.stored_row(i)];
  return values;
}

Matrix TensorReader::matrix(const std::string& name, int rows, int columns) {
  Matrix result = read_plain(name, rows, columns);
  result.origin = {name, rows};
  return result;
}

Matrix TensorReader::stacked(const std::string& name, int count, int rows, int columns, bool is_transposed) {
  Matrix result = read_stacked(name, count, rows, columns, is_transposed);
  result.origin = {name, result.rows};
  return result;
}

Matrix TensorReader::read_plain(const std::string& name, int rows, int columns) {
  if (find_bytes(name, kIntegers)) {
    require(name, {rows, columns}, kIntegers);
    return from_integers(ir_->integer_matrix(name));
  }
  const formats::Tensor tensor = require(name, {rows, columns});
  return {tensor.type, rows, columns, tensor.data};
}

// A matrix has one scale, one for each row, or one for each block. Activations are not rounded to FP8, so
// their scales are of no use.
Matrix TensorReader::read_fp8(const std::string& name, int count, int rows, int columns) {
  const formats::Tensor weights = require(name, {count, rows, columns}, kFp8);
  const std::string stem = name.ends_with(".weight") ? name.substr(0, name.rfind('.') + 1) : name + "_";
  for (const char* unused : {"activation_scale", "input_scale"}) ignore(stem + unused);
  const std::string scale_name = name + (contains(name + "_scale") ? "_scale" : "_scale_inv");
  const std::uint64_t given =
      formats::count_elements(find_(scale_name).value_or(formats::Tensor()).shape).value_or(0);
  std::array<int, 2> block = fp8_block_;
  if (given == static_cast<std::uint64_t>(count) * rows) block = {1, columns};
  if (std::cmp_equal(given, count)) block = {rows, columns};
  const auto blocks_in = [](int size, int each) { return (size + each - 1) / each; };
  return from_fp8(weights,
                  require(scale_name, {count, blocks_in(rows, block[0]), blocks_in(columns, block[1])}),
                  {count, rows, columns}, block);
}

Matrix TensorReader::read_stacked(const std::string& name, int count, int rows, int columns,
                                  bool is_transposed) {
  const int all_rows = checked_size(std::int64_t{count} * rows, source_, name, kMaxExperts * kMaxExpertSize);
  if (find_bytes(name, kIntegers)) return matrix(name, all_rows, columns);
  if (!is_transposed && find_bytes(name, kFp8)) return read_fp8(name, count, rows, columns);
  if (find_bytes(name + "_blocks", kBytes) && columns % 32 == 0) {
    return from_mxfp4(require(name + "_blocks", {count, rows, columns / 32, 16}, kBytes),
                      require(name + "_scales", {count, rows, columns / 32}, kBytes), {count, rows, columns});
  }
  if (is_transposed) return from_transposed(require(name, {count, columns, rows}), {count, rows, columns});
  const formats::Tensor tensor = require(name, {count, rows, columns});
  return {tensor.type, all_rows, columns, tensor.data};
}

Linear TensorReader::linear(const std::string& name, int rows, int columns, RowOrder order) {
  Linear result{stacked(name + ".weight", 1, rows, columns)};
  result.weight.order = order;
  if (contains(name + ".bias")) result.bias = vector(name + ".bias", rows, order);
  if (const std::string scales = name + std::string(formats::OpenVinoIr::kInputScales);
      ir_ && contains(scales))
    result.rotation = std::make_shared<Rotation>(Rotation{1, vector(scales, columns)});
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
