#pragma once

#include <string_view>

#include "model/spec.h"

namespace octavo::model {

// The operations of forward.h that a backend may lack.
enum class Operation {
  experts,
  delta_net,
  short_conv,
  mamba2,
  single_branch,
  output_gate,
  value_norm,
  sinks,
  shared_kv,
  layer_inputs,
  output_scale,
  logit_cap,
  squared_relu,
};

// Refuses a model that needs an operation for which `has` is false. `backend` is its name, for the error.
void require_operations(const ModelSpec& spec, bool (*has)(Operation), std::string_view backend);

}  // namespace octavo::model
