#include "backend/openvino/run/lm_head.h"

#include "backend/openvino/run/host_rows.h"

namespace octavo::openvino {

LmHead::LmHead(const Plan& plan, Compiler& compiler, DeviceMemory& memory)
    : hidden_factor_(plan.source().ranges.residual()) {
  GraphLoader::Tensors tensors;
  call_ = GraphLoader(plan, compiler, {memory, memory})
              .connect(plan.lm_head(), plan.has_constant_weights(), tensors);
  hidden_ = tensors.at({Port::hidden, plan.spec().layer_count()});
  logits_ = tensors.at({Port::logits});
  destinations_.reserve(plan.rows());
}

void LmHead::add(const float* hidden, float* logits) {
  const HostRows rows(hidden_);
  rows.write(static_cast<int>(destinations_.size()), hidden, hidden_factor_);
  destinations_.push_back(logits);
  if (std::ssize(destinations_) == rows.rows()) flush();
}

void LmHead::flush() {
  if (destinations_.empty()) return;
  call_->infer();
  for (int row = 0; float* destination : destinations_) HostRows(logits_).read(row++, destination);
  destinations_.clear();
}

}  // namespace octavo::openvino
