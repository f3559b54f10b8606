#pragma once

#include <vector>

#include "backend/openvino/run/graph_loader.h"

namespace octavo::openvino {

// The final norm and the LM head, as one graph that both stages share. It collects rows, and runs when it is
// full.
class LmHead {
 public:
  LmHead(const Plan& plan, Compiler& compiler, DeviceMemory& memory);

  void clear() { destinations_.clear(); }

  // `logits` is written at the latest when flush returns.
  void add(const float* hidden, float* logits);
  void flush();

 private:
  float hidden_factor_;
  std::shared_ptr<Request> call_;
  Tensor hidden_, logits_;
  std::vector<float*> destinations_;
};

}  // namespace octavo::openvino
