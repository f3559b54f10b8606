#include "formats/openvino_ir.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/byte_reader.h"
#include "base/fail.h"
#include "base/text_file.h"
#include "base/unicode.h"
#include "formats/failed_download.h"
#include "formats/openvino_graph.h"
#include "formats/quantised.h"

namespace octavo::formats {
namespace {

constexpr std::int64_t kMaxSide = 1 << 24;

bool is_constant(const IrNode* node) { return node != nullptr && node->operation == "Const"; }

std::optional<Tensor> floats_of(const IrNode* node) {
  for (const ElementType type : {ElementType::f32, ElementType::f16, ElementType::bf16}) {
    if (is_constant(node) && base::ascii_lower(type_name(type)) == node->element_type)
      return Tensor{type, node->shape, node->data};
  }
  return std::nullopt;
}

// A node that PyTorch traced is named "__module.PATH/OPERATION".
std::string module_of(const IrNode& node) {
  constexpr std::string_view kPrefix = "__module.";
  return node.name.starts_with(kPrefix)
             ? node.name.substr(kPrefix.size(), node.name.find('/') - kPrefix.size())
             : node.name;
}

// Of the vector that a node adds or multiplies by.
std::string vector_name(const IrNode& reader) {
  const std::string module = module_of(reader);
  if (reader.operation == "Add") return reader.name.ends_with("linear/Add") ? module + ".bias" : reader.name;
  if (!reader.name.ends_with("/awq_mul")) return module.ends_with("norm") ? module + ".weight" : reader.name;
  // AWQ scales the MLP's activation or its product with `up`, which comes to the same.
  const std::size_t mlp = module.rfind(".mlp");
  const bool follows_activation = mlp != std::string::npos && !module.ends_with("_proj");
  return follows_activation ? module.substr(0, mlp) + ".mlp.down_proj" + std::string(OpenVinoIr::kInputScales)
                            : reader.name;
}

int unsigned_at(std::span<const std::byte> numbers, bool has_4_bits, std::size_t index) {
  return static_cast<int>(has_4_bits ? numbers[index / 2] >> (index % 2 * 4) & std::byte{15}
                                     : numbers[index]);
}

// The constants of (levels - zero points) * scales.
struct Dequantisation {
  explicit Dequantisation(const IrNode* product) {
    if (product == nullptr || product->operation != "Multiply") return;
    levels = product->source(0);
    scales = product->source(1);
    if (levels == nullptr || levels->operation != "Subtract") return;
    zero_points = levels->source(1);
    levels = is_constant(zero_points) ? levels->source(0) : nullptr;
  }

  bool is_found() const { return is_constant(levels) && is_constant(scales); }

  const IrNode *levels = nullptr, *zero_points = nullptr, *scales = nullptr;
};

// Empty if the weights have a form that is not supported.
std::optional<IntegerMatrix> read_integers(const Dequantisation& parts) {
  const IrNode &levels = *parts.levels, *zeros = parts.zero_points;
  const std::optional<Tensor> scales = floats_of(parts.scales);
  const std::set<std::string_view> types{"i4", "u4", "i8", "u8"};
  if (!scales || !types.contains(levels.element_type) || levels.shape.size() < 2 || levels.elements == 0)
    return std::nullopt;
  const std::int64_t rows = levels.shape.front(), group = levels.shape.back(),
                     columns = static_cast<std::int64_t>(levels.elements) / rows;
  std::vector<std::int64_t> by_group = levels.shape;
  by_group.back() = 1;
  if (rows > kMaxSide || columns > kMaxSide || group % Run::kSize != 0 || scales->shape != by_group)
    return std::nullopt;
  const bool has_4_bits = levels.element_type[1] == '4', is_signed = levels.element_type[0] == 'i';
  IntegerMatrix matrix{has_4_bits ? ElementType::q4_0 : ElementType::q8_0,
                       static_cast<int>(rows),
                       static_cast<int>(columns),
                       static_cast<int>(group),
                       levels.data,
                       is_signed,
                       {},
                       *scales};
  if (is_signed != (zeros == nullptr) || (zeros != nullptr && zeros->element_type != levels.element_type))
    return std::nullopt;
  // Older exports give symmetric weights one zero point, in the middle.
  if (is_signed ||
      (zeros->elements == 1 && unsigned_at(zeros->data, has_4_bits, 0) == (has_4_bits ? 8 : 128)))
    return matrix;
  if (zeros->shape != by_group) return std::nullopt;
  matrix.type = has_4_bits ? ElementType::u4 : ElementType::u8;
  matrix.zero_points = zeros->data;
  return matrix;
}

// A norm's weights may still have their 1 added in the graph. Empty if the node is no constant vector.
std::vector<float> read_vector(const IrNode* node) {
  const auto values_of = [](const IrNode* constant) {
    const std::optional<Tensor> tensor = floats_of(constant);
    std::vector<float> values(tensor ? constant->elements : 0);
    if (tensor) to_floats(tensor->type, tensor->data.data(), values);
    return values;
  };
  if (node == nullptr || node->operation != "Add") return values_of(node);
  std::vector<float> values = values_of(node->source(0)), added = values_of(node->source(1));
  if (values.size() < added.size()) std::swap(values, added);
  if (added.size() != 1) return {};
  for (float& value : values) value += added[0];
  return values;
}

}  // namespace

void IntegerMatrix::make_row(int row, std::byte* out) const {
  const bool has_4_bits = type == ElementType::q4_0 || type == ElementType::u4;
  const int middle = has_4_bits ? 8 : 128;
  const int flipped = has_signed_levels ? middle : 0, subtracted = zero_points.empty() ? middle : 0;
  std::array<int, Run::kSize> block{};
  for (std::size_t first = std::size_t{1} * row * columns, end = first + columns; first < end;
       first += Run::kSize) {
    for (int i = 0; i < Run::kSize; ++i)
      block[i] = (unsigned_at(levels, has_4_bits, first + i) ^ flipped) - subtracted;
    float scale = 0;
    to_floats(scales.type, &scales.data[byte_size(scales.type, first / group)], {&scale, 1});
    out = write_block(type, block, base::float_to_half(scale),
                      zero_points.empty() ? 0 : unsigned_at(zero_points, has_4_bits, first / group), out);
  }
}

OpenVinoIr::OpenVinoIr(const std::filesystem::path& folder) {
  const std::string source = (folder / kGraphFile).string();
  const std::span<const std::byte> constants = files_.emplace_back(folder / kWeightsFile).bytes();
  refuse_failed_download(base::as_text(constants), (folder / kWeightsFile).string());
  const auto add_matrix = [&](const IrNode& reader, const IrNode* weights) {
    const std::string name = reader.operation == "Gather" || reader.transposes_weights
                                 ? module_of(reader) + ".weight"
                                 : reader.name;
    if (const std::optional<Tensor> floats = floats_of(weights))
      entries_[name] = {*floats, std::string(type_name(floats->type)), source};
    const Dequantisation parts(weights);
    if (!parts.is_found()) return;
    const std::optional<IntegerMatrix> matrix = read_integers(parts);
    if (!matrix) {
      fail(ErrorKind::bad_file,
           "{} has {} as {} of shape [{}], and only int4 and int8 in groups of a multiple of 32 are "
           "supported; export the model with one of those",
           source, base::printable(name), base::printable(parts.levels->element_type),
           fmt::join(parts.levels->shape, ", "));
    }
    integer_matrices_.insert_or_assign(name, *matrix);
    entries_[name] = {
        {.shape = {matrix->rows, matrix->columns}, .data = matrix->levels}, std::string(kIntegers), source};
  };
  const auto add_vector = [&](const IrNode& reader, std::vector<float> values) {
    const std::vector<float>& kept = vectors_.emplace_back(std::move(values));
    entries_[vector_name(reader)] = {
        {.shape = {std::ssize(kept)}, .data = std::as_bytes(std::span(kept))}, "F32", source};
  };
  const std::map<std::string, IrNode> nodes = read_ir_graph(folder / kGraphFile, constants);
  for (const auto& [id, node] : nodes) {
    if (node.name.find("rotary_emb") != std::string::npos) continue;  // config.json gives RoPE.
    if (node.operation == "MatMul" || node.operation == "Gather")
      add_matrix(node, node.source(node.operation == "MatMul" ? 1 : 0));
    // Arithmetic between constants is a part of some other node's weights.
    const bool is_arithmetic = node.operation == "Multiply" || node.operation == "Add";
    if (!is_arithmetic || Dequantisation(&node).is_found() || !read_vector(&node).empty()) continue;
    for (const int port : {0, 1}) {
      if (std::vector<float> values = read_vector(node.source(port)); values.size() > 1)
        add_vector(node, std::move(values));
    }
  }
}

}  // namespace octavo::formats
