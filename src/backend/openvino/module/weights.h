#pragma once

#include <map>
#include <memory>
#include <string>

#include "backend/openvino/converted_matrix.h"
#include "backend/openvino/module/nodes.h"

namespace octavo::openvino {

// A model's matrices as constants of a graph. Each is converted when a graph asks for it, is shared by all
// the graphs that hold it, and is freed with the last: at once, if the device has made a copy of its own.
class Weights {
 public:
  Weights(const model::Model& model, WeightMode mode, int threads);

  nodes::Value matrix(const model::Matrix& source);  // [rows, columns] of float32, to all appearances

  std::size_t bytes() const;
  std::string description() const;

 private:
  MatrixFormat format_of(const model::Matrix& source) const;

  const model::Model& model_;
  WeightMode mode_;
  base::ThreadPool pool_;
  std::map<std::string, std::size_t> bytes_;  // by format
  std::map<const model::Matrix*, std::weak_ptr<ConvertedMatrix>> converted_;
};

}  // namespace octavo::openvino
