#include "backend/openvino/module/lm_head.h"

#include <algorithm>

namespace octavo::openvino {

LmHead::LmHead(const model::Model& model, Weights& weights, Compiler& compiler, int rows)
    : rows_(rows),
      hidden_size_(model.spec.hidden_size),
      vocabulary_size_(model.spec.vocabulary_size),
      request_(compiler.compile(GraphBuilder(model, weights, rows).lm_head()).model.create_infer_request()),
      hidden_(request_.get_input_tensor()),
      logits_(request_.get_output_tensor()) {
  std::fill_n(hidden_.data<float>(), hidden_.get_size(), 0.0F);
  destinations_.reserve(rows);
}

void LmHead::add(const float* hidden, float* logits) {
  std::copy_n(hidden, hidden_size_, hidden_.data<float>() + destinations_.size() * hidden_size_);
  destinations_.push_back(logits);
  if (destinations_.size() == rows_) flush();
}

void LmHead::flush() {
  if (destinations_.empty()) return;
  request_.infer();
  for (std::size_t row = 0; row < destinations_.size(); ++row)
    std::copy_n(logits_.data<float>() + row * vocabulary_size_, vocabulary_size_, destinations_[row]);
  destinations_.clear();
}

}  // namespace octavo::openvino
