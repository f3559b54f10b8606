#pragma once

#include "backend/cpu/projector.h"

namespace octavo::cpu {

// A matrix outside a model's layers, such as a picture tower's first. It keeps the precision of its file.
class LoneLinear {
 public:
  LoneLinear(const model::Linear& source, const Kernels& kernels, base::ThreadPool& pool);

  int outputs() const { return outputs_; }

  // From [rows, inputs] to [rows, outputs].
  std::vector<float> operator()(std::span<const float> in);

 private:
  int inputs_, outputs_;
  base::LazyMemory memory_;
  Linear linear_;
  Activations packed_;
  Projector projector_;
};

}  // namespace octavo::cpu
