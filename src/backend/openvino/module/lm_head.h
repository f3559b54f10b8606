#pragma once

#include <openvino/runtime/infer_request.hpp>
#include <vector>

#include "backend/openvino/module/compiler.h"

namespace octavo::openvino {

// The final norm and the LM head, as one graph that both stages share. It collects rows, and runs when it is
// full.
class LmHead {
 public:
  LmHead(const model::Model& model, Weights& weights, Compiler& compiler, int rows);

  void clear() { destinations_.clear(); }

  // `logits` is written at the latest when flush returns.
  void add(const float* hidden, float* logits);
  void flush();

 private:
  std::size_t rows_, hidden_size_, vocabulary_size_;
  ov::InferRequest request_;
  ov::Tensor hidden_, logits_;
  std::vector<float*> destinations_;
};

}  // namespace octavo::openvino
