// Qwen3.5's tower takes a picture of any size as one tile. It has both a table of positions and a RoPE.

#include <cmath>

#include "base/fail.h"
#include "model/load/head_padding.h"
#include "model/towers/tower_files.h"

namespace octavo::model {
namespace {

// transformers allows four times as many, which take a processor an hour.
constexpr int kUsualMostQwenTokens = 4096;

struct QwenLayout {
  PictureLayout operator()(formats::PictureSize given) const {
    const auto sides = [&](const auto& round) {
      const auto one = [&](int length) {
        return std::max(static_cast<int>(round(static_cast<double>(length))), 1) * unit;
      };
      return formats::PictureSize{one(given.width), one(given.height)};
    };
    const auto area = static_cast<double>(given.area());
    formats::PictureSize size = sides([&](double length) { return std::nearbyint(length / unit); });
    const double rounded_area =
        std::nearbyint(1.0 * given.width / unit) * std::nearbyint(1.0 * given.height / unit) * unit * unit;
    if (rounded_area > most_pixels) {
      size = sides([&](double length) { return std::floor(length / std::sqrt(area / most_pixels) / unit); });
    } else if (rounded_area < least_pixels) {
      size = sides([&](double length) { return std::ceil(length * std::sqrt(least_pixels / area) / unit); });
    }
    // Rounding a short side up may pass the limit.
    int& longer = size.width > size.height ? size.width : size.height;
    while (longer > unit && static_cast<double>(size.area()) > most_pixels) longer -= unit;
    return {{size}, size, false, repeated("<|image_pad|>", static_cast<int>(size.area() / unit / unit))};
  }

  int unit;  // A token's side.
  double least_pixels, most_pixels;
};

// Interpolates a square table bilinearly, with its corners on the picture's.
struct InterpolatedPositions {
  void operator()(PatchPlace place, float* sum) const {
    const auto in_table = [&](int index, int count) {
      return count > 1 ? 1.0 * index * (side - 1) / (count - 1) : 0;
    };
    const double y = in_table(place.row, place.rows), x = in_table(place.column, place.columns);
    for (int row = static_cast<int>(y); row <= std::min(static_cast<int>(y) + 1, side - 1); ++row) {
      for (int column = static_cast<int>(x); column <= std::min(static_cast<int>(x) + 1, side - 1);
           ++column) {
        const auto share = static_cast<float>((1 - std::abs(y - row)) * (1 - std::abs(x - column)));
        const float* own = &table[static_cast<std::size_t>(row * side + column) * hidden];
        for (int i = 0; i < hidden; ++i) sum[i] += share * own[i];
      }
    }
  }

  int side, hidden;
  std::vector<float> table;
};

// A picture is given as two equal frames, so the kernels of the two add up.
Linear read_two_frame_patches(const TowerFiles& files, int hidden, int patch) {
  const std::string stem = files.stem({"patch_embed.proj.weight", "patch_embd.weight", "patch_embed.weight"});
  const std::size_t area = static_cast<std::size_t>(patch) * patch;
  std::vector<float> sums;
  if (files.tensors.contains(stem + ".weight.1")) {
    sums = files.tensors.flat(stem + ".weight", {hidden, 3, patch, patch});
    std::ranges::transform(sums, files.tensors.flat(stem + ".weight.1", {hidden, 3, patch, patch}),
                           sums.begin(), std::plus());
  } else {
    const std::vector<float> both = files.tensors.flat(
        stem + ".weight", files.is_gguf ? std::vector<std::int64_t>{3L * hidden, 2, patch, patch}
                                        : std::vector<std::int64_t>{hidden, 3, 2, patch, patch});
    for (std::size_t at = 0; at < both.size() / 2; ++at) {
      const std::size_t first = at / area * 2 * area + at % area;
      sums.push_back(both[first] + both[first + area]);
    }
  }
  return TowerFiles::make_linear(std::move(sums), hidden, files.tensors.vector(stem + ".bias", hidden));
}

}  // namespace

Tower read_qwen3_5_tower(const TowerFiles& files) {
  if (files.has("deepstack_merger_list.0.norm.weight") ||
      std::ranges::any_of(files.names, [](std::string_view name) { return name.starts_with("v.deepstack"); }))
    fail(ErrorKind::bad_file, "{} has the tower of Qwen3-VL, which is not supported; use Qwen3.5",
         files.tensors.source());
  Tower tower{.placeholder = "<|image_pad|>",
              .token = "<|image_pad|>",
              .patch = files.size({"patch_size"}, 16, kMaxPatch),
              .merge = files.size({"spatial_merge_size"}, 2, kMaxMerge)};
  Model& encoder = tower.encoder;
  encoder.spec = files.plain_encoder(1152, 4304, 27, 16);
  const int hidden = encoder.spec.hidden_size, merged = hidden * tower.merge * tower.merge;
  const std::string up = files.stem({"0.mlp.linear_fc1.weight", "0.ffn_up.weight"});
  const double theta =
      files.settings.object("rope_parameters").number("rope_theta").value_or(kUsualRopeTheta);
  for (LayerSpec& layer : encoder.spec.layers) {
    layer.attention().rope = make_grid_rope(layer.attention().head_size, theta, {1, 2});
    std::get<Mlp>(layer.mlp).size = files.rows_of(up);
  }
  tower.patch_projection = read_two_frame_patches(files, hidden, tower.patch);
  const std::string positions = files.name({"pos_embed.weight", "position_embd.weight"});
  const int side = checked_size(std::lround(std::sqrt(files.tensors.shape_of(positions).front())),
                                files.tensors.source(), positions, kMaxTileSide);
  tower.add_position = InterpolatedPositions{
      side, hidden, files.read_position_table(positions, {std::int64_t{side} * side, hidden}, tower)};
  files.read_layers({{Role::mixer_norm, {"norm1", "ln1"}},
                     {Role::q, {"attn.qkv", "attn_qkv", "attn_q"}},
                     {Role::k, {"attn.qkv", "attn_qkv", "attn_k"}},
                     {Role::v, {"attn.qkv", "attn_qkv", "attn_v"}},
                     {Role::o, {"attn.proj", "attn_out"}},
                     {Role::mlp_norm, {"norm2", "ln2"}},
                     {Role::up, {"mlp.linear_fc1", "ffn_up"}},
                     {Role::down, {"mlp.linear_fc2", "ffn_down"}}},
                    {}, encoder);
  files.read_final_layer_norm(files.stem({"merger.norm.weight", "post_ln.weight"}), encoder);
  pad_heads(encoder);
  const std::string last = files.stem({"merger.linear_fc2.weight", "mm.2.weight"});
  tower.projections = {
      files.tensors.linear(files.stem({"merger.linear_fc1.weight", "mm.0.weight"}), merged, merged),
      files.tensors.linear(last, files.rows_of(last), merged)};

  const Config sizes = files.processor.section("size");
  const double token_pixels = 1.0 * tower.token_side() * tower.token_side();
  const double most =
      std::min<double>(files.processor.size_or("max_pixels", sizes.size_or("longest_edge", kMaxSize)),
                       files.max_tokens.value_or(kUsualMostQwenTokens) * token_pixels);
  const double least = files.processor.size_or("min_pixels", sizes.size_or("shortest_edge", 1 << 16));
  tower.lay_out = QwenLayout{tower.token_side(), std::min(least, most), most};
  encoder.spec.context = static_cast<int>(std::max(most / token_pixels, 1.0)) * tower.merge * tower.merge;
  return tower;
}

}  // namespace octavo::model
