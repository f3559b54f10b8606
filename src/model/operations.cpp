#include "model/operations.h"

#include "base/fail.h"

namespace octavo::model {

void require_operations(const ModelSpec& spec, bool (*has)(Operation), std::string_view backend) {
  const auto need_if = [&](bool is_needed, Operation operation, std::string_view name) {
    if (!is_needed || has(operation)) return;
    fail(ErrorKind::invalid_argument,
         "the {} backend lacks the operation '{}', which this {} model needs; use backend cpu", backend, name,
         spec.family);
  };
  for (const LayerSpec& layer : spec.layers) {
    need_if(std::holds_alternative<DeltaNet>(layer.mixer), Operation::delta_net, "delta_net");
    need_if(std::holds_alternative<ShortConv>(layer.mixer), Operation::short_conv, "short_conv");
    need_if(std::holds_alternative<Mamba2>(layer.mixer), Operation::mamba2, "mamba2");
    need_if(layer.experts() != nullptr, Operation::experts, "experts");
    need_if(!layer.has_mixer() || !layer.has_mlp(), Operation::single_branch, "single_branch");
    need_if(layer.dense_mlp() != nullptr && !layer.dense_mlp()->has_gate(), Operation::squared_relu,
            "squared_relu");
    if (layer.has_attention()) {
      const Attention& attention = layer.attention();
      need_if(attention.output_gate != OutputGate::none, Operation::output_gate, "output_gate");
      need_if(attention.v_norm, Operation::value_norm, "value_norm");
      need_if(attention.has_sinks, Operation::sinks, "sinks");
      need_if(attention.kv_source.has_value(), Operation::shared_kv, "shared_kv");
    }
    need_if(layer.scales_output, Operation::output_scale, "output_scale");
    if (std::holds_alternative<Experts>(layer.mlp) && layer.norms != Norms::before_branches)
      fail(ErrorKind::bad_file, "no backend has the operation 'norm after experts'; use another model");
  }
  need_if(spec.layer_input_size > 0, Operation::layer_inputs, "layer_inputs");
  need_if(spec.logit_cap != 0, Operation::logit_cap, "logit_cap");
}

}  // namespace octavo::model
