// Granite: Llama with a factor on the embedding, the scores, each branch and the logits. In Granite 4's
// hybrids, most layers are Mamba-2, attention has no RoPE, and the MLP may be a shared expert beside others.

#include <cmath>

#include "model/family.h"
#include "model/load/mamba2.h"

namespace octavo::model::granite {
namespace {

struct Factors {
  float embedding, scores, branches, logit_divisor;
};

// Every layer must still have attention.
void apply(const Factors& factors, bool has_rope, Description& model) {
  model.spec.embedding_scale = factors.embedding;
  const float usual_divisor = std::sqrt(static_cast<float>(model.spec.attention(0).head_size));
  model.tensors.scales = {{Role::q, factors.scores * usual_divisor},
                          {Role::o, factors.branches},
                          {Role::recurrent_output, factors.branches},
                          {Role::down, factors.branches},
                          {Role::lm_head, 1 / factors.logit_divisor}};
  for (LayerSpec& layer : model.spec.layers) {
    if (!has_rope) layer.attention().rope = {.kind = "none"};
  }
}

// With no experts, the shared one is the layer's MLP.
void set_mlps(ModelSpec& spec, int count, int chosen, int shared_size) {
  for (LayerSpec& layer : spec.layers) {
    layer.mlp = Mlp{shared_size};
    if (count > 0)
      layer.mlp = Experts{count, chosen, /*normalises=*/true, {spec.stated_mlp_size}, shared_size};
  }
}

void set_mamba2_layers(const Config& config, Description& model) {
  const auto types = config.layer_types(model.spec.layer_count(),
                                        {"mamba", "linear_attention", "attention", "full_attention"});
  for (int layer = 0; layer < model.spec.layer_count(); ++layer) {
    if (!types.empty() && types[layer].ends_with("attention") && types[layer] != "linear_attention") continue;
    const int heads = config.size_or("mamba_n_heads", 128, kMaxHeads);
    const std::int64_t size = std::int64_t{config.size_or("mamba_expand", 2)} * model.spec.hidden_size;
    model.spec.layers[layer].mixer =
        Mamba2{.heads = heads,
               .head_size = checked_size(size / heads, config.source(), "mamba_d_head", kMaxStateSize),
               .groups = config.size_or("mamba_n_groups", 1, kMaxHeads),
               .state_size = config.size_or("mamba_d_state", 256, kMaxStateSize),
               .taps = config.size_or("mamba_d_conv", 4, kMaxTaps)};
  }
  prepare_for_mamba2(config, "mamba.", model.tensors);
}

Description from_config(const Config& config) {
  const bool is_hybrid = config.string("model_type") == "granitemoehybrid";
  Description model = describe_decoder(config);
  apply({config.factor_or("embedding_multiplier", 1), config.factor_or("attention_multiplier", 1),
         config.factor_or("residual_multiplier", 1), config.factor_or("logits_scaling", 1)},
        !is_hybrid || config.string("position_embedding_type") == "rope", model);
  if (!is_hybrid) return model;

  set_mamba2_layers(config, model);
  const int count =
      config.integer("num_local_experts") == 0 ? 0 : config.size_or("num_local_experts", 8, kMaxExperts);
  set_mlps(model.spec, count, count > 0 ? config.size_or("num_experts_per_tok", 2, count) : 0,
           config.size_or("shared_intermediate_size", 1024, kMaxExpertSize));
  TensorLayout& tensors = model.tensors;
  tensors.shared_expert_names = {{Role::gate, "shared_mlp.input_linear"},
                                 {Role::up, "shared_mlp.input_linear"},
                                 {Role::down, "shared_mlp.output_linear"}};
  tensors.rename(tensors.shared_expert_names);
  tensors.names[Role::router] = "block_sparse_moe.router.layer";
  tensors.expert_names.clear();
  tensors.stacked_expert_names = {{Role::gate, "block_sparse_moe.input_linear.weight"},
                                  {Role::up, "block_sparse_moe.input_linear.weight"},
                                  {Role::down, "block_sparse_moe.output_linear.weight"}};
  return model;
}

Description from_gguf(const GgufMetadata& gguf) {
  Description model = describe_decoder(gguf);
  const double usual_scale = 1 / std::sqrt(model.spec.attention(0).head_size);
  apply({gguf.factor_or("embedding_scale", 1), gguf.factor_or("attention.scale", usual_scale),
         gguf.factor_or("residual_scale", 1), gguf.factor_or("logit_scale", 1)},
        gguf.boolean("rope.scaling.finetuned").value_or(true), model);
  model::set_mamba2_layers(gguf, model);
  const int count =
      gguf.integer("expert_count").value_or(0) == 0 ? 0 : gguf.size("expert_count", kMaxExperts);
  const bool has_shared = gguf.integer("expert_shared_feed_forward_length").value_or(0) != 0;
  if (count > 0 || has_shared) {
    set_mlps(model.spec, count, count > 0 ? gguf.size("expert_used_count", count) : 0,
             has_shared ? gguf.size("expert_shared_feed_forward_length", kMaxExpertSize) : 0);
  }
  model.tensors.interleaved_rope = true;
  return model;
}

}  // namespace

Family family() {
  return {.name = "granite",
          .model_types = {"granite", "granitemoehybrid"},
          .gguf_architectures = {"granite", "granitemoe", "granitehybrid"},
          .from_config = from_config,
          .from_gguf = from_gguf};
}

}  // namespace octavo::model::granite
