// Gemma 4's tower has Gemma 4's layers. It takes a picture as one tile, which keeps the aspect.

#include <cmath>
#include <numeric>

#include "base/fail.h"
#include "model/load/head_padding.h"
#include "model/towers/tower_files.h"

namespace octavo::model {
namespace {

constexpr std::array kGemma4TokenBudgets{1120, 560, 280, 140, 70};  // It was trained with these.

struct Gemma4Layout {
  PictureLayout operator()(formats::PictureSize given) const {
    const double factor = std::sqrt(1.0 * tokens * unit * unit / static_cast<double>(given.area()));
    int columns = static_cast<int>(factor * given.width / unit),
        rows = static_cast<int>(factor * given.height / unit);
    if (rows == 0) columns = std::min(given.width / given.height, tokens);
    if (columns == 0) rows = std::min(given.height / given.width, tokens);
    const formats::PictureSize size{std::max(columns, 1) * unit, std::max(rows, 1) * unit};
    return {{size},
            size,
            false,
            "<|image>" + repeated("<|image|>", static_cast<int>(size.area() / unit / unit)) + "<image|>"};
  }

  int unit, tokens;  // A token's side, and the most tokens.
};

// Outside mmproj files, a patch's channels come last.
Linear read_gemma4_patches(const TowerFiles& files, int hidden, int patch) {
  const std::string name = files.name({"input_proj.weight", "patch_embd.weight"});
  if (files.tensors.shape_of(name).size() > 2)
    return TowerFiles::make_linear(files.tensors.flat(name, {hidden, 3, patch, patch}), hidden);
  const std::size_t area = static_cast<std::size_t>(patch) * patch;
  const std::vector<float> stored = files.tensors.flat(name, {hidden, 3L * patch * patch});
  std::vector<float> weights(stored.size());
  for (std::size_t at = 0; at < stored.size(); ++at)
    weights[at - at % (3 * area) + at % 3 * area + at % (3 * area) / 3] = stored[at];
  return TowerFiles::make_linear(std::move(weights), hidden);
}

void read_clamps(const TowerFiles& files, Model& encoder) {
  for (auto& [id, linear] : encoder.linears) {
    const std::string& tensor = linear.weight.origin.tensor;
    const std::string stem = tensor.substr(0, tensor.rfind(files.is_gguf ? ".weight" : ".linear.weight"));
    if (!files.tensors.contains(stem + ".input_min")) continue;
    const auto bound = [&](const char* name) { return files.tensors.vector(stem + name, 1).front(); };
    linear.input_range = {bound(".input_min"), bound(".input_max")};
    linear.output_range = {bound(".output_min"), bound(".output_max")};
  }
  for (const auto& [id, linear] : encoder.linears) {
    const Role first = id.role <= Role::v ? Role::q : id.role == Role::gate ? Role::up : id.role;
    if (linear.input_range == encoder.linears.at({id.layer, first}).input_range) continue;
    fail(ErrorKind::bad_file,
         "{} clamps one input in two ways in layer {} of its tower, which is not supported",
         files.tensors.source(), id.layer);
  }
}

// In the files, each half of a head rotates by itself. Octavo pairs the elements of a head's two halves.
std::vector<int> gemma4_rope_order(int head_size) {
  std::vector<int> order(head_size);
  std::iota(order.begin(), order.end(), 0);
  const auto second_quarter = order.begin() + head_size / 4, second_half = order.begin() + head_size / 2;
  std::swap_ranges(second_quarter, second_half, second_half);
  return order;
}

}  // namespace

Tower read_gemma4_tower(const TowerFiles& files) {
  Tower tower{.placeholder = "<|image|>",
              .token = "<|image|>",
              .patch = files.size({"patch_size"}, 16, kMaxPatch),
              .merge = files.size({"pooling_kernel_size", "projector.scale_factor"}, 3, kMaxMerge),
              .averages = true};
  Model& encoder = tower.encoder;
  encoder.spec = files.plain_encoder(768, 3072, 16, 12);
  encoder.spec.norm_kind = NormKind::rms;
  const int hidden = encoder.spec.hidden_size;
  const int head_size = files.size({"head_dim"}, encoder.spec.attention(0).head_size, kMaxStatedHeadSize);
  const double theta = files.settings.object("rope_parameters").number("rope_theta").value_or(100);
  for (LayerSpec& layer : encoder.spec.layers) {
    Attention& attention = layer.attention();
    attention.head_size = head_size;
    attention.kv_heads = files.size({"num_key_value_heads"}, attention.heads, kMaxHeads);
    attention.qk_norm = attention.v_norm = true;
    attention.rope = make_grid_rope(head_size, theta, {2, 1});
    layer.norms = Norms::before_and_after_branches;
    std::get<Mlp>(layer.mlp).activation = Activation::gelu;
  }
  files.read_layers({{Role::mixer_norm, {"input_layernorm", "ln1"}},
                     {Role::q, {"self_attn.q_proj.linear", "attn_q"}},
                     {Role::k, {"self_attn.k_proj.linear", "attn_k"}},
                     {Role::v, {"self_attn.v_proj.linear", "attn_v"}},
                     {Role::o, {"self_attn.o_proj.linear", "attn_out"}},
                     {Role::q_norm, {"self_attn.q_norm", "attn_q_norm"}},
                     {Role::k_norm, {"self_attn.k_norm", "attn_k_norm"}},
                     {Role::after_mixer_norm, {"post_attention_layernorm", "attn_post_norm"}},
                     {Role::mlp_norm, {"pre_feedforward_layernorm", "ln2"}},
                     {Role::gate, {"mlp.gate_proj.linear", "ffn_gate"}},
                     {Role::up, {"mlp.up_proj.linear", "ffn_up"}},
                     {Role::down, {"mlp.down_proj.linear", "ffn_down"}},
                     {Role::after_mlp_norm, {"post_feedforward_layernorm", "ffn_post_norm"}}},
                    {.head_size_for_scores = 1}, encoder);
  read_clamps(files, encoder);
  pad_heads(encoder, gemma4_rope_order(head_size));

  const int limit = files.max_tokens.value_or(files.processor.size_or("max_soft_tokens", 280));
  const auto* budget = std::ranges::lower_bound(kGemma4TokenBudgets, limit, std::greater());
  if (budget == kGemma4TokenBudgets.end()) refuse_token_limit(limit, kGemma4TokenBudgets.back());
  tower.lay_out = Gemma4Layout{tower.token_side(), *budget};
  encoder.spec.context = *budget * tower.merge * tower.merge;

  tower.patch_projection = read_gemma4_patches(files, hidden, tower.patch);
  const std::string positions = files.name({"position_embedding_table", "position_embd.weight"});
  const std::vector<std::int64_t> shape = files.tensors.shape_of(positions);
  const std::int64_t places = shape.size() == 3 ? shape[1] : 0;
  if (places < std::int64_t{*budget} * tower.merge)
    fail(ErrorKind::bad_file, "{}: {} is too short for {} tokens", files.tensors.source(), positions,
         *budget);
  tower.add_position = [hidden, places,
                        table = files.read_position_table(positions, {2, places, hidden}, tower)](
                           PatchPlace place, float* sum) {
    const float *by_column = &table[std::int64_t{place.column} * hidden],
                *by_row = &table[(places + place.row) * hidden];
    for (int i = 0; i < hidden; ++i) sum[i] += by_column[i] + by_row[i];
  };

  // The files' shift and factor apply after a multiplication by the root of the width.
  const float root = std::sqrt(static_cast<float>(hidden));
  const bool standardises = files.has("std_bias");
  tower.shift =
      standardises ? files.tensors.vector(files.name({"std_bias"}), hidden) : std::vector<float>(hidden);
  tower.factor =
      standardises ? files.tensors.vector(files.name({"std_scale"}), hidden) : std::vector<float>(hidden, 1);
  for (float& shift : tower.shift) shift /= root;
  for (float& factor : tower.factor) factor *= root;
  tower.merged_norm.assign(hidden, 1);
  const std::string last =
      files.stem({"embed_vision.embedding_projection.weight", "mm.input_projection.weight"});
  tower.projections = {files.tensors.linear(last, files.rows_of(last), hidden)};
  return tower;
}

}  // namespace octavo::model
