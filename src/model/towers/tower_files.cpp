#include "model/towers/tower_files.h"

#include "base/fail.h"
#include "model/load/weight_reader.h"

namespace octavo::model {

int TowerFiles::size(Names keys, std::optional<int> otherwise, int most) const {
  for (const std::string_view key : keys) {
    if (settings.has(key)) return settings.size(key, most);
  }
  return checked_size(otherwise, settings.source(), *keys.begin(), most);
}

std::optional<std::string> TowerFiles::find(Names endings) const {
  for (const std::string_view ending : endings) {
    const auto found = std::ranges::find_if(names, [&](std::string_view name) {
      return name == ending || (name.ends_with(ending) && name[name.size() - ending.size() - 1] == '.');
    });
    if (found != names.end()) return std::string(*found);
  }
  return std::nullopt;
}

std::string TowerFiles::name(Names endings) const {
  if (std::optional<std::string> found = find(endings)) return *found;
  fail(ErrorKind::bad_file, "{} lacks the picture tower's tensor {}; download or convert the model again",
       tensors.source(), *endings.begin());
}

std::string TowerFiles::stem(Names endings) const {
  const std::string whole = name(endings);
  return whole.substr(0, whole.rfind('.'));
}

int TowerFiles::rows_of(const std::string& stem) const {
  return checked_size(tensors.shape_of(stem + ".weight").front(), tensors.source(), stem);
}

Linear TowerFiles::make_linear(std::vector<float> weights, int rows, std::vector<float> bias) {
  const std::size_t columns = weights.size() / rows;
  const auto held = std::make_shared<const std::vector<float>>(std::move(weights));
  Linear linear{{formats::ElementType::f32, rows, static_cast<int>(columns), std::as_bytes(std::span(*held))},
                std::move(bias)};
  linear.weight.make_row = [held, columns](int row, std::byte* out) {
    std::ranges::copy(std::as_bytes(std::span(*held).subspan(row * columns, columns)), out);
  };
  return linear;
}

void TowerFiles::read_layers(const std::map<Role, std::vector<std::string>>& candidates, TensorLayout layout,
                             Model& encoder) const {
  std::string prefix;  // All that comes before a layer's number.
  for (const auto& [role, own] : candidates) {
    const auto found =
        std::ranges::find_if(own, [&](const std::string& one) { return has("0." + one + ".weight"); });
    layout.names[role] = found != own.end() ? *found : own.front();
    const std::string ending = "0." + layout.names[role] + ".weight";
    prefix = name({ending});
    prefix.resize(prefix.size() - ending.size());
  }
  // Old mmproj files have these two names swapped.
  if (tensors.shape_of(prefix + "0." + layout.names[Role::up] + ".weight").back() != encoder.spec.hidden_size)
    std::swap(layout.names[Role::up], layout.names[Role::down]);
  WeightReader(
      tensors, layout, [&](WeightId id) { return fmt::format("{}{}.", prefix, id.layer); }, encoder)
      .read_layers();
}

std::vector<float> TowerFiles::read_position_table(const std::string& name,
                                                   const std::vector<std::int64_t>& shape,
                                                   Tower& tower) const {
  std::vector<float> table = tensors.flat(name, shape);
  tower.position_table_digest = base::Hasher().add(table).digest();
  return table;
}

void TowerFiles::read_final_layer_norm(const std::string& stem, Model& encoder) const {
  encoder.norms[Role::final_norm] = tensors.vector(stem + ".weight", encoder.spec.hidden_size);
  encoder.norm_biases[Role::final_norm] = tensors.vector(stem + ".bias", encoder.spec.hidden_size);
}

ModelSpec TowerFiles::plain_encoder(int hidden, int mlp, int layers, int heads) const {
  for (const char* key : {"hidden_act", "hidden_activation"}) {
    if (settings.string(key).value_or("gelu_pytorch_tanh") != "gelu_pytorch_tanh")
      settings.refuse(key, "gelu_pytorch_tanh");
  }
  const double epsilon = settings.number("attention.layer_norm_epsilon")
                             .value_or(settings.number("rms_norm_eps").value_or(1e-6));
  ModelSpec spec{.family = "tower",
                 .hidden_size = size({"hidden_size", "embedding_length"}, hidden, kMaxTowerSize),
                 .stated_mlp_size = size({"intermediate_size", "feed_forward_length"}, mlp),
                 .norm_epsilon = settings.factor_or("layer_norm_eps", epsilon),
                 .norm_kind = NormKind::layer};
  heads = size({"num_attention_heads", "num_heads", "attention.head_count"}, heads,
               std::min(spec.hidden_size, kMaxHeads));
  const Attention attention{.heads = heads,
                            .kv_heads = heads,
                            .head_size = spec.hidden_size / heads,
                            .sees_ahead = SeesAhead::always};
  spec.layers.assign(size({"num_hidden_layers", "depth", "block_count"}, layers, kMaxLayers),
                     {.mixer = attention, .mlp = Mlp{spec.stated_mlp_size, Activation::plain_gelu}});
  return spec;
}

Rope make_grid_rope(int head_size, double theta, std::array<std::uint8_t, 2> axes) {
  if (head_size % 4 != 0)
    fail(ErrorKind::bad_file, "the picture tower's heads of size {} cannot rotate by two axes", head_size);
  const Rope half = make_rope({.theta = theta, .rotated_size = head_size / 2}, "the picture tower");
  Rope rope;
  for (const std::uint8_t axis : axes) {
    std::ranges::copy(half.frequencies, std::back_inserter(rope.frequencies));
    rope.axes.resize(rope.frequencies.size(), axis);
  }
  return rope;
}

std::string repeated(std::string_view text, int count) {
  std::string all;
  for (; count > 0; --count) all += text;
  return all;
}

void refuse_token_limit(int limit, int least) {
  fail(ErrorKind::invalid_argument, "picture_tokens is {}, but this model needs at least {}; raise it", limit,
       least);
}

}  // namespace octavo::model
