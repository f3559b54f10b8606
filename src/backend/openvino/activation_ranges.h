#pragma once

#include <map>

#include "model/model.h"

namespace octavo::openvino {

// The smallest power of `step`, from 1 on, that divides `bound` down to half of float16's range.
float factor_to_fit(float bound, float step = 2);

// The powers of two by which the graphs hold activations divided, so that those stay in float16's range. In
// float32 they change no bit.
//
// Where norms follow the branches, as in Gemma, the factors come from bounds that hold for any input. For
// other models such bounds are too loose to use, so their residual stream gets as much room as its smallest
// part, the embedding, can spare: 8 million times its size.
class ActivationRanges {
 public:
  explicit ActivationRanges(const model::Model& model);

  float embedding() const { return embedding_; }  // Also of the features that a head reads.
  float residual() const { return residual_; }

  // Of the input and the output of a branch's last matrix. All of a layer's experts have that of its MLP.
  float branch(int layer, model::Role last_matrix) const;

 private:
  float embedding_, residual_;
  std::map<model::WeightId, float> branches_;  // Those that a norm follows.
};

}  // namespace octavo::openvino
