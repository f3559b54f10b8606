#include "model/assistant.h"

#include <numeric>

#include "base/fail.h"
#include "base/os/folder.h"
#include "base/unicode.h"

namespace octavo::model {
namespace {

namespace fs = std::filesystem;

// The last layer that has KV of its own, and a window if and only if `own` has one.
std::optional<int> find_kv_source(const Attention& own, const ModelSpec& target) {
  for (int layer = target.layer_count() - 1; layer >= 0; --layer) {
    if (!target.layers[layer].has_attention()) continue;
    const Attention& other = target.attention(layer);
    if (other.kv_source || (other.window > 0) != (own.window > 0)) continue;
    if (other.kv_heads == own.kv_heads && other.head_size == own.head_size) return layer;
    break;
  }
  return std::nullopt;
}

}  // namespace

Model join_assistant(Model assistant, const Model& target, std::string_view source) {
  ModelSpec& spec = assistant.spec;
  if (!spec.drafting_head || spec.drafting_head->kind != HeadKind::assistant)
    fail(ErrorKind::bad_file, "{} is not an assistant", source);
  HeadSpec& head = *spec.drafting_head;
  if (head.feature_size != target.spec.hidden_size || spec.vocabulary_size != target.spec.vocabulary_size) {
    fail(ErrorKind::bad_file,
         "{} assists a model of width {} with {} tokens, but this one has {} and {}; use the model's own "
         "assistant",
         source, head.feature_size, spec.vocabulary_size, target.spec.hidden_size,
         target.spec.vocabulary_size);
  }
  for (LayerSpec& layer : spec.layers) {
    Attention& own = layer.attention();
    const std::optional<int> other = find_kv_source(own, target.spec);
    if (!other) {
      fail(ErrorKind::bad_file,
           "{} reads {} KV heads of size {} {} a window, which this model lacks; use the model's own "
           "assistant",
           source, own.kv_heads, own.head_size, own.window > 0 ? "with" : "without");
    }
    own.kv_source = other;
    own.window = std::min(own.window, target.spec.attention(*other).window);  // Older KV may be evicted.
  }
  head.feature_layers = {target.spec.layer_count()};
  head.tokens.resize(spec.vocabulary_size);
  std::iota(head.tokens.begin(), head.tokens.end(), 0);
  spec.embedding_scale = target.spec.embedding_scale;
  assistant.tied = false;
  assistant.linears[Role::embedding] = target.linears.at(Role::embedding);
  assistant.norms[Role::feature_norm] = target.final_norm();
  assistant.storage = std::make_shared<std::array<std::shared_ptr<const void>, 2>>(
      std::array{assistant.storage, target.storage});
  return assistant;
}

std::vector<fs::path> assistants_beside(const fs::path& path) {
  std::error_code error;
  if (fs::is_directory(path, error)) {
    const fs::path beside = (fs::absolute(path) / "").lexically_normal().parent_path() += "-assistant";
    return fs::exists(beside, error) ? std::vector{beside} : std::vector<fs::path>();
  }
  std::vector<fs::path> found;
  const fs::path own_folder = fs::absolute(path).parent_path();
  for (const fs::path& folder : {own_folder, own_folder / "MTP"}) {
    base::for_each_file_name(folder, [&](std::string_view spelling) {
      const std::string name = base::ascii_lower(spelling);
      const bool is_marked = name.find("mtp") != name.npos || name.find("assistant") != name.npos;
      if (is_marked && name.ends_with(".gguf") && !fs::equivalent(folder / spelling, path, error))
        found.push_back(folder / spelling);
    });
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace octavo::model
