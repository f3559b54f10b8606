#include "model/load/mamba2.h"

namespace octavo::model {

void prepare_for_mamba2(const Config& config, const std::string& prefix, TensorLayout& tensors) {
  // Newer configs write an infinite limit as an object.
  const formats::Json& limit = config["time_step_limit"];
  const bool is_open =
      limit.is_array() && limit.size() == 2 && limit[0] == 0 && (limit[1].is_object() || limit[1] > 1e30);
  if (!limit.is_null() && !is_open) config.refuse("time_step_limit", "[0, Infinity]");
  tensors.rename({{Role::recurrent_gate, prefix + "in_proj"},
                  {Role::recurrent_input, prefix + "in_proj"},
                  {Role::decay, prefix + "in_proj"},
                  {Role::recurrent_output, prefix + "out_proj"},
                  {Role::recurrent_norm, prefix + "norm.weight"},
                  {Role::convolution, prefix + "conv1d.weight"},
                  {Role::convolution_bias, prefix + "conv1d.bias"},
                  {Role::decay_rate, prefix + "A_log"},
                  {Role::decay_bias, prefix + "dt_bias"},
                  {Role::skip, prefix + "D"}});
  tensors.decay_rates_are_logs = true;
}

void set_mamba2_layers(const GgufMetadata& gguf, Description& model) {
  for (int layer = 0; layer < model.spec.layer_count(); ++layer) {
    if (!gguf.has_tensor(layer, "ssm_in.weight")) continue;
    const int heads = gguf.size("ssm.time_step_rank", kMaxHeads);
    model.spec.layers[layer].mixer =
        Mamba2{.heads = heads,
               .head_size = checked_size(gguf.size("ssm.inner_size") / heads, gguf.source(),
                                         "the size of a Mamba head", kMaxStateSize),
               .groups = gguf.size("ssm.group_count", kMaxHeads),
               .state_size = gguf.size("ssm.state_size", kMaxStateSize),
               .taps = gguf.size("ssm.conv_kernel", kMaxTaps)};
  }
  model.tensors.rename(
      {{Role::recurrent_gate, "ssm_in"}, {Role::recurrent_input, "ssm_in"}, {Role::decay, "ssm_in"}});
  model.tensors.mamba_norm_has_groups = true;
}

}  // namespace octavo::model
