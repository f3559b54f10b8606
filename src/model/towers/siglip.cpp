// SigLIP, the tower of SmolVLM and of Gemma 3. It takes square tiles of one size.

#include <cmath>

#include "base/fail.h"
#include "model/load/head_padding.h"
#include "model/towers/tower_files.h"

namespace octavo::model {
namespace {

using formats::PictureSize;

// Returns a tile's side, in pixels.
int read_siglip(const TowerFiles& files, int default_patch, Tower& tower) {
  Model& encoder = tower.encoder;
  const int hidden = encoder.spec.hidden_size;
  const int patch = tower.patch = files.size({"patch_size"}, default_patch, kMaxPatch);
  const int side = files.size({"image_size"}, 224, kMaxTileSide), patches = side / patch;
  if (side % patch != 0) files.settings.refuse("image_size", "a multiple of patch_size");
  encoder.spec.context = patches * patches;
  const std::string stem = files.stem({"patch_embedding.weight", "patch_embd.weight"});
  tower.patch_projection =
      TowerFiles::make_linear(files.tensors.flat(stem + ".weight", {hidden, 3, patch, patch}), hidden,
                              files.tensors.vector(stem + ".bias", hidden));
  tower.add_position = [patches, hidden,
                        table = files.read_position_table(
                            files.name({"position_embedding.weight", "position_embd.weight"}),
                            {encoder.spec.context, hidden}, tower)](PatchPlace place, float* sum) {
    const float* own = &table[static_cast<std::size_t>(place.row * patches + place.column) * hidden];
    std::transform(own, own + hidden, sum, sum, std::plus());
  };
  files.read_layers({{Role::mixer_norm, {"layer_norm1", "ln1"}},
                     {Role::q, {"self_attn.q_proj", "attn_q"}},
                     {Role::k, {"self_attn.k_proj", "attn_k"}},
                     {Role::v, {"self_attn.v_proj", "attn_v"}},
                     {Role::o, {"self_attn.out_proj", "attn_out", "attn_output"}},
                     {Role::mlp_norm, {"layer_norm2", "ln2"}},
                     {Role::up, {"mlp.fc1", "ffn_up"}},
                     {Role::down, {"mlp.fc2", "ffn_down"}}},
                    {}, encoder);
  files.read_final_layer_norm(files.stem({"post_layernorm.weight", "post_ln.weight"}), encoder);
  pad_heads(encoder);
  return side;
}

void require_whole_blocks(const TowerFiles& files, const Tower& tower, int side) {
  if (side % tower.token_side() != 0) files.settings.refuse("image_size", "a whole number of merged patches");
}

// The longer side becomes `longest`, and the other keeps the aspect, as `round` rounds it.
template <class Round>
PictureSize with_longer_side(PictureSize size, int longest, const Round& round) {
  const double aspect = static_cast<double>(size.width) / size.height;
  if (size.width >= size.height) return {longest, round(static_cast<int>(longest / aspect))};
  return {round(static_cast<int>(longest * aspect)), longest};
}

struct SmolVlmLayout {
  PictureLayout operator()(PictureSize size) const {
    const auto to_tiles = [&](int length) { return std::max((length + side - 1) / side, 1) * side; };
    const PictureSize scaled =
        with_longer_side(size, longest, [](int length) { return std::max(length + length % 2, 1); });
    const PictureSize whole =
        splits ? with_longer_side(scaled, to_tiles(longest), to_tiles) : PictureSize{side, side};
    PictureLayout layout{{scaled, whole}, {side, side}, whole != PictureSize{side, side}};
    const std::string fake = "<fake_token_around_image>", tile = repeated("<image>", tile_tokens);
    for (int row = 1; layout.adds_overview && row * side <= whole.height; ++row) {
      for (int column = 1; column * side <= whole.width; ++column)
        layout.spelling += fmt::format("{}<row_{}_col_{}>{}", fake, row, column, tile);
      layout.spelling += "\n";
    }
    layout.spelling +=
        fmt::format("{}{}<global-img>{}{}", layout.adds_overview ? "\n" : "", fake, tile, fake);
    return layout;
  }

  int side, longest, tile_tokens;
  bool splits;
};

}  // namespace

Tower read_smolvlm_tower(const TowerFiles& files) {
  Tower tower{.placeholder = "<image>", .token = "<image>", .filter = formats::Filter::lanczos};
  tower.encoder.spec = files.plain_encoder(1152, 3072, 12, 16);
  const int side = read_siglip(files, 32, tower);
  const std::string projection = files.stem({"modality_projection.proj.weight", "mm.model.fc.weight"});
  const std::vector<std::int64_t> shape = files.tensors.shape_of(projection + ".weight");
  const int hidden = tower.encoder.spec.hidden_size;
  const auto merged = static_cast<double>(shape.back()) / hidden;
  tower.merge =
      checked_size(std::lround(std::sqrt(merged)), files.tensors.source(), "scale_factor", kMaxMerge);
  require_whole_blocks(files, tower, side);
  tower.projections = {
      files.tensors.linear(projection, files.rows_of(projection), hidden * tower.merge * tower.merge)};

  const int stated = files.size({"preproc_image_size"}, std::min(4 * side, kMaxTileSide), kMaxTileSide);
  SmolVlmLayout layout{side, files.processor.section("size").size_or("longest_edge", stated, kMaxTileSide),
                       tower.tokens_in({side, side}),
                       files.processor.boolean("do_image_splitting").value_or(true)};
  if (files.max_tokens) {
    const int tiles = *files.max_tokens / layout.tile_tokens;
    if (tiles == 0) refuse_token_limit(*files.max_tokens, layout.tile_tokens);
    layout.longest = std::min(layout.longest, side * std::max(static_cast<int>(std::sqrt(tiles - 1)), 1));
  }
  tower.lay_out = layout;
  return tower;
}

Tower read_gemma3_tower(const TowerFiles& files) {
  Tower tower{.placeholder = "<start_of_image>",
              .token = "<image_soft_token>",
              .filter = formats::Filter::bilinear,
              .averages = true};
  tower.encoder.spec = files.plain_encoder(768, 3072, 12, 12);
  const int side = read_siglip(files, 16, tower), hidden = tower.encoder.spec.hidden_size;
  const int stated = files.size({"mm_tokens_per_image", "tokens_per_image"}, 256);
  const int by_tokens = side / tower.patch / static_cast<int>(std::sqrt(stated));
  tower.merge =
      files.size({"projector.scale_factor"},
                 files.is_gguf && !files.settings.has("tokens_per_image") ? 4 : by_tokens, kMaxMerge);
  require_whole_blocks(files, tower, side);
  tower.merged_norm =
      files.tensors.vector(files.name({"mm_soft_emb_norm.weight", "soft_emb_norm.weight"}), hidden);
  for (float& weight : tower.merged_norm) weight += files.is_gguf ? 0 : 1;
  const std::string projection =
      files.name({"mm_input_projection_weight", "mm_input_projection.weight", "input_projection.weight"});
  const int outputs =
      checked_size(files.tensors.shape_of(projection).back(), files.tensors.source(), projection);
  tower.projections = {{files.tensors.stacked(projection, 1, outputs, hidden, /*is_transposed=*/true)}};

  const PictureSize tile{side, side};
  const int tokens = tower.tokens_in(tile);
  if (files.max_tokens && *files.max_tokens < tokens) refuse_token_limit(*files.max_tokens, tokens);
  const std::string spelling =
      fmt::format("\n\n<start_of_image>{}<end_of_image>\n\n", repeated(tower.token, tokens));
  tower.lay_out = [=](PictureSize /*any*/) { return PictureLayout{{tile}, tile, false, spelling}; };
  return tower;
}

}  // namespace octavo::model
