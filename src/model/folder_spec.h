#pragma once

#include "formats/fields.h"
#include "model/loading.h"

// What Hugging Face's folders call a model's parts, for whole models and for EAGLE-3 heads.
namespace octavo::model {

inline constexpr TensorNames kFolderNames{
    .embedding = "model.embed_tokens",
    .final_norm = "model.norm",
    .head = "lm_head",
    .layer_prefix = "model.layers.",
    .attention_norm = "input_layernorm",
    .mlp_norm = "post_attention_layernorm",
    .q_norm = "self_attn.q_norm",
    .k_norm = "self_attn.k_norm",
    .q = "self_attn.q_proj",
    .k = "self_attn.k_proj",
    .v = "self_attn.v_proj",
    .o = "self_attn.o_proj",
    .gate = "mlp.gate_proj",
    .up = "mlp.up_proj",
    .down = "mlp.down_proj",
    .qkv = "self_attn.qkv_proj",
    .gate_up = "mlp.gate_up_proj",
    .router = "mlp.gate",
};

ModelSpec read_folder_spec(const formats::Json& json, const formats::Fields& config, const Family& family);

}  // namespace octavo::model
