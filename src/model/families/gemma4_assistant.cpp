// The drafters that are published beside Gemma 4: a few narrow layers of its kind, with queries but no keys
// or values. model/assistant.h joins one to its target.

#include "model/families/gemma4.h"

namespace octavo::model::gemma4_assistant {
namespace {

Description finish(Description model, int target_hidden_size) {
  model.spec.drafting_head = {.feature_size = target_hidden_size,
                              .feature_norms = 1,
                              .feeds_normed_state = true,
                              .kind = HeadKind::assistant};
  model.spec.logit_cap = 0;
  for (LayerSpec& layer : model.spec.layers) layer.attention().kv_source = 0;
  // The small ones can score only some clusters of tokens. GGUF drops the clusters, and Octavo scores all
  // tokens.
  model.tensors.unused_prefixes = {"masked_embedding.", "masked_embd_"};
  return model;
}

Description from_config(const Config& config) {
  Description model = gemma4::describe(config, 0);
  model.tensors.rename(
      {{Role::feature_projection, "pre_projection"}, {Role::state_projection, "post_projection"}});
  return finish(std::move(model), config.size("backbone_hidden_size"));
}

Description from_gguf(const GgufMetadata& gguf) {
  Description model = gemma4::describe(gguf, 0);
  model.tensors.rename({{Role::feature_projection, "nextn.pre_projection"},
                        {Role::state_projection, "nextn.post_projection"}});
  return finish(std::move(model), gguf.size("embedding_length_out"));
}

}  // namespace

Family family() {
  return {.name = "gemma4_assistant",
          .model_types = {"gemma4_assistant", "gemma4_unified_assistant"},
          .gguf_architectures = {"gemma4-assistant"},
          .from_config = from_config,
          .from_gguf = from_gguf};
}

}  // namespace octavo::model::gemma4_assistant
