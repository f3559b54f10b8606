#pragma once

#include <array>
#include <functional>
#include <optional>
#include <set>
#include <string>

#include "formats/openvino_ir.h"
#include "model/weights.h"

namespace octavo::model {

// Takes tensors from a model's files, checks their shapes, and remembers which it has taken.
class TensorReader {
 public:
  using Find = std::function<std::optional<formats::Tensor>(std::string_view name)>;
  using FindBytes =
      std::function<std::optional<formats::Tensor>(std::string_view name, std::string_view type)>;

  // `source` names the files in errors. `find_bytes` finds the quantised tensors of safetensors, and in those
  // of FP8 `fp8_block` rows and columns share a scale.
  TensorReader(Find find, std::string source, FindBytes find_bytes = {}, std::array<int, 2> fp8_block = {})
      : find_(std::move(find)),
        find_bytes_(std::move(find_bytes)),
        source_(std::move(source)),
        fp8_block_(fp8_block) {}

  // Tensors that find_bytes gives as OpenVinoIr::kIntegers are then read from `ir`.
  void take_integers_from(std::shared_ptr<const formats::OpenVinoIr> ir) { ir_ = std::move(ir); }

  const std::string& source() const { return source_; }
  bool contains(std::string_view name) const;
  std::vector<std::int64_t> shape_of(const std::string& name) const;  // It throws if there is no such tensor.

  std::vector<float> vector(const std::string& name, int size, RowOrder order = {});
  Matrix matrix(const std::string& name, int rows, int columns);

  // Reads a tensor of any shape with these sizes, as one vector.
  std::vector<float> flat(const std::string& name, const std::vector<std::int64_t>& shape);

  // Reads `count` matrices of one tensor as a single matrix of count * rows. Unlike `matrix`, it also takes
  // FP8 and MXFP4 safetensors, whose rows only Matrix::read_row can read.
  Matrix stacked(const std::string& name, int count, int rows, int columns, bool is_transposed = false);

  // Reads name.weight, and name.bias if there is one.
  Linear linear(const std::string& name, int rows, int columns, RowOrder order = {});

  void ignore(const std::string& name) { read_.insert(name); }

  // Refuses any of `names` that was not read, because it stands for a feature that would be silently missing.
  void refuse_unread(const std::vector<std::string_view>& names,
                     std::span<const std::string> unused_prefixes = {}) const;

 private:
  std::optional<formats::Tensor> find_bytes(std::string_view name, std::string_view type) const;
  formats::Tensor require(const std::string& name, const std::vector<std::int64_t>& shape,
                          std::string_view byte_type = {});
  Matrix read_plain(const std::string& name, int rows, int columns);
  Matrix read_stacked(const std::string& name, int count, int rows, int columns, bool is_transposed);
  Matrix read_fp8(const std::string& name, int count, int rows, int columns);

  Find find_;
  FindBytes find_bytes_;
  std::shared_ptr<const formats::OpenVinoIr> ir_;
  std::string source_;
  std::array<int, 2> fp8_block_;
  std::set<std::string, std::less<>> read_;
};

}  // namespace octavo::model
