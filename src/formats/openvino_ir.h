#pragma once

#include <deque>
#include <filesystem>

#include "formats/tensor_set.h"

namespace octavo::formats {

// Integer weights: each is (level - zero point) * scale, with one scale for each `group` columns of a row.
struct IntegerMatrix {
  // Writes a row as blocks of `type`.
  void make_row(int row, std::byte* out) const;

  ElementType type;  // Q4_0 or Q8_0 without zero points, and else u4 or u8.
  int rows, columns, group;
  std::span<const std::byte> levels;       // With 4 bits, the low nibble of a byte comes first.
  bool has_signed_levels;                  // Otherwise, those of Q4_0 and Q8_0 have half their range added.
  std::span<const std::byte> zero_points;  // Stored as the levels are.
  Tensor scales;
};

// The weights of a model that optimum-intel has exported, under the names that transformers gives them. Of
// the graph only the nodes' names are used, so config.json must describe it. Weights that are left over keep
// the names of their nodes, for the caller to refuse.
class OpenVinoIr : public TensorSet {
 public:
  static constexpr std::string_view kGraphFile = "openvino_model.xml", kWeightsFile = "openvino_model.bin";
  static constexpr std::string_view kIntegers = "integers";  // The type of their entries, for byte_tensor.

  // With this ending, a vector multiplies the input of the matrix that it is named after.
  static constexpr std::string_view kInputScales = ".input_scales";

  explicit OpenVinoIr(const std::filesystem::path& folder);

  const IntegerMatrix& integer_matrix(const std::string& name) const { return integer_matrices_.at(name); }

 private:
  std::map<std::string, IntegerMatrix> integer_matrices_;
  std::deque<std::vector<float>> vectors_;
};

}  // namespace octavo::formats
