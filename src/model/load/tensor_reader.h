#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "model/weights.h"

namespace octavo::model {

// Takes tensors from a model's files, checks their shapes, and remembers which it has taken.
class TensorReader {
 public:
  using Find = std::function<std::optional<formats::Tensor>(std::string_view name)>;

  // `source` names the files in errors.
  TensorReader(Find find, std::string source) : find_(std::move(find)), source_(std::move(source)) {}

  const std::string& source() const { return source_; }
  bool contains(std::string_view name) const { return find_(name).has_value(); }

  std::vector<float> vector(const std::string& name, int size, RowOrder order = {});
  Matrix matrix(const std::string& name, int rows, int columns);

  // Reads `count` matrices of one tensor as a single matrix of count * rows.
  Matrix stacked(const std::string& name, int count, int rows, int columns);

  // Reads name.weight, and name.bias if there is one.
  Linear linear(const std::string& name, int rows, int columns, RowOrder order = {});

  // Refuses any of `names` that was not read, because it stands for a feature that would be silently missing.
  void refuse_unread(const std::vector<std::string_view>& names,
                     std::span<const std::string> unused_prefixes = {}) const;

 private:
  formats::Tensor require(const std::string& name, const std::vector<std::int64_t>& shape);

  Find find_;
  std::string source_;
  std::set<std::string, std::less<>> read_;
};

}  // namespace octavo::model
