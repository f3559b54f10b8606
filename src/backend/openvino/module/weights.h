#pragma once

#include <map>
#include <memory>
#include <string>

#include "backend/openvino/converted_matrix.h"
#include "backend/openvino/module/nodes.h"

namespace octavo::openvino {

// A model's matrices as constants of a graph. Each is converted when a graph first asks for it.
class Weights {
 public:
  enum class Lifetime {
    last_graph,  // If the device makes its own copy, a matrix is freed right after compiling.
    whole_run,   // Each matrix is read from the model's files only once.
  };

  Weights(const model::Model& model, WeightMode mode, int threads, Lifetime lifetime = Lifetime::last_graph);

  // A [rows, columns] value of float32. A plugin fuses its dequantisation into the product.
  nodes::Value matrix(model::WeightId id);

  std::size_t bytes() const;
  std::string description() const;

 private:
  MatrixFormat format_of(model::WeightId id) const;

  const model::Model& model_;
  WeightMode mode_;
  Lifetime lifetime_;
  base::ThreadPool pool_;
  std::map<std::string, std::size_t> bytes_;  // By format.
  std::map<model::WeightId, std::weak_ptr<ConvertedMatrix>> converted_;
  std::vector<std::shared_ptr<ConvertedMatrix>> kept_;
};

}  // namespace octavo::openvino
