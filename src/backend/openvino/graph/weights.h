#pragma once

#include <deque>
#include <map>
#include <string>

#include "backend/openvino/converted_matrix.h"
#include "backend/openvino/graph/device_memory.h"
#include "backend/openvino/graph/trace.h"

namespace octavo::openvino {

// Makes the model read its embedding from the returned copy, since its files may be replaced while it runs.
base::LazyMemory copy_embedding(model::Model& model);

// A model's weights as numbered tensors. In a trace they are inputs. Each matrix is converted when its data
// is first needed, and both stages and all tiers share it.
class Weights {
 public:
  // The arguments must outlive it.
  Weights(const model::Model& model, const Settings& settings, DeviceMemory& memory);

  // Multiplies [1, rows, columns] by a matrix. A plugin fuses the dequantisation into the product.
  nodes::Value multiply(Trace& trace, const nodes::Value& x, model::WeightId id);
  // The matrices that lie in one tensor with this one, in their order, and the product with all of them. An
  // NPU gets Q, K and V so, and gate and up: it fetches the next part of a matrix while it multiplies, but
  // not the next matrix.
  std::vector<model::WeightId> stack_of(model::WeightId id) const;
  nodes::Value multiply_stack(Trace& trace, const nodes::Value& x, model::WeightId id);
  nodes::Value vector(Trace& trace, const std::vector<float>& values);

  // The data of a Port::weight, in memory that the device shares. From now on it is kept.
  const Tensor& tensor(int index);

  // Returns the graph with its weights as constants. Unless they are to be
  // kept, the matrices last only as long as the result, so a device that makes its own copy holds the only
  // one.
  Graph with_constants(Graph graph, bool keeps_matrices);

  std::size_t bytes() const;
  std::string description() const;

 private:
  struct Entry {
    TensorType type;
    // The first of a stack. Its values, scales and offsets are entries in a row.
    std::optional<model::WeightId> matrix;
    std::vector<float> vector;
    Tensor data;
    std::weak_ptr<std::byte> in_constants;  // A device may keep those, and the other stage then shares them.
  };

  MatrixFormat format_of(model::WeightId id) const;
  nodes::Value input(Trace& trace, int index) const;
  nodes::Value multiply_rows(Trace& trace, const nodes::Value& x, model::WeightId id, int first_row,
                             int count);
  int rows_in(std::span<const model::WeightId> ids) const;
  void convert_entries(model::WeightId id, bool is_shared);

  const model::Model& model_;
  const Settings& settings_;
  DeviceMemory& memory_;
  base::ThreadPool pool_;
  std::map<std::string, std::size_t> bytes_;  // By format.
  std::deque<Entry> entries_;
  std::map<model::WeightId, int> first_entries_;
  std::map<base::Digest, int> vector_entries_;  // By their type and their values.
};

}  // namespace octavo::openvino
