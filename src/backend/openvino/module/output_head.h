#pragma once

#include <openvino/runtime/infer_request.hpp>
#include <vector>

#include "backend/openvino/module/compiler.h"

namespace octavo::openvino {

// The final norm and the vocabulary's matrix: one graph that both stages share. It runs when its rows are
// full.
class OutputHead {
 public:
  OutputHead(const model::Model& model, Weights& weights, Compiler& compiler, int rows);

  void clear() { destinations_.clear(); }

  // `logits` is written by the time that flush returns.
  void add(const float* hidden, float* logits);
  void flush();

 private:
  std::size_t rows_, hidden_size_, vocabulary_size_;
  ov::InferRequest request_;
  ov::Tensor hidden_, logits_;
  std::vector<float*> destinations_;
};

}  // namespace octavo::openvino
