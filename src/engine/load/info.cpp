#include "engine/load/info.h"

#include <fmt/core.h>

#include "formats/json.h"

namespace octavo::engine {
namespace {

using formats::OrderedJson;

// Prints 0.7F as 0.7. Converted to a double, it would print as 0.699999988079071.
OrderedJson short_form(float value) { return OrderedJson::parse(fmt::format("{}", value)); }

OrderedJson describe_stage(const StageSettings& stage) {
  return {{"threads", stage.threads}, {"chunk", stage.chunk}};
}

OrderedJson describe_sampling(const sampling::Parameters& sampling) {
  return {{"temperature", short_form(sampling.temperature)},
          {"top_k", sampling.top_k},
          {"top_p", short_form(sampling.top_p)},
          {"min_p", short_form(sampling.min_p)},
          {"repetition_penalty", short_form(sampling.repetition_penalty)},
          {"presence_penalty", short_form(sampling.presence_penalty)},
          {"frequency_penalty", short_form(sampling.frequency_penalty)},
          {"repeat_last_n", sampling.repeat_last_n},
          {"typical_p", short_form(sampling.typical_p)},
          {"xtc_probability", short_form(sampling.xtc_probability)},
          {"xtc_threshold", short_form(sampling.xtc_threshold)},
          {"dry_multiplier", short_form(sampling.dry.multiplier)},
          {"dry_base", short_form(sampling.dry.base)},
          {"dry_allowed_length", sampling.dry.allowed_length},
          {"dry_penalty_last_n", sampling.dry.last_n},
          {"no_repeat_ngram_size", sampling.no_repeat_ngram_size},
          {"min_new_tokens", sampling.min_new_tokens}};
}

}  // namespace

std::string describe(const Runtime& runtime, const Settings& settings, const std::filesystem::path& path,
                     bool has_chat_template) {
  const model::ModelSpec& spec = runtime.spec();
  const backend::Layout& layout = runtime.layout();
  const model::Attention& attention = spec.main_attention();
  OrderedJson info;
  info["model"] = {{"path", path.string()},
                   {"family", spec.family},
                   {"layers", spec.layer_count()},
                   {"hidden_size", spec.hidden_size},
                   {"mlp_size", spec.stated_mlp_size},
                   {"heads", attention.heads},
                   {"kv_heads", attention.kv_heads},
                   {"head_size", attention.head_size},
                   {"vocabulary_size", spec.vocabulary_size},
                   {"context", spec.context},
                   {"rope", attention.rope.kind},
                   {"sliding_window", spec.largest(&model::Attention::window)},
                   {"chat_template", has_chat_template},
                   {"pooling", options::kTable.pooling.type.name_of(runtime.pooling().kind)},
                   {"end_tokens", runtime.vocabulary().end_tokens}};
  if (runtime.pooling().kind != model::Pooling::Kind::none && !runtime.pooling().ranks()) {
    info["model"]["dimensions"] = runtime.pooling().size(spec.hidden_size);
    info["model"]["prompts"] = runtime.pooling().prompts;
  }
  for (const auto& [name, file] : settings.adapters)
    info["model"]["adapters"].push_back({{"name", name}, {"path", file.string()}});
  if (const model::Experts* experts = spec.first_experts())
    info["model"]["experts"] = {
        {"count", experts->count}, {"chosen", experts->chosen}, {"mlp_size", experts->expert.size}};
  info["backend"] = {{"name", layout.backend},
                     {"device", layout.device},
                     {"weights", layout.weights},
                     {"weight_bytes", layout.weight_bytes}};
  info["cache"] = {{"context", runtime.context()},
                   {"capacity_tokens", runtime.capacity_tokens()},
                   {"memory_bytes", runtime.sizes().bytes}};
  if (runtime.disk() != nullptr) {
    info["cache"]["disk"] = {{"folder", settings.disk_cache.string()},
                             {"limit_bytes", settings.disk_cache_size}};
  }
  for (const backend::LayerGroup& group : layout.groups) {
    info["cache"]["groups"].push_back({{"name", group.name},
                                       {"layers", group.layers},
                                       {"page_tokens", layout.page_tokens},
                                       {"element_type", group.element_type},
                                       {"page_bytes", group.page_bytes}});
    if (group.window == 0) continue;
    info["cache"]["groups"].back()["window"] = group.window;
    info["cache"]["groups"].back()["capacity_tokens"] = runtime.sizes().window_pages * layout.page_tokens;
  }
  if (layout.recurrent_layers > 0) {
    info["cache"]["recurrent"] = {{"layers", layout.recurrent_layers},
                                  {"state_bytes", layout.state_bytes},
                                  {"states", runtime.sizes().states}};
  }
  info["prefill"] = describe_stage(settings.prefill);
  info["generate"] = describe_stage(settings.generate);
  if (settings.openvino) {
    const bool is_whole = settings.prefill.chunk == 0 || settings.prefill.chunk == settings.max_prompt;
    info["prefill"]["hint"] = is_whole ? "STATIC" : "DYNAMIC";
    info["generate"]["hint"] = settings.openvino->generate.one_graph ? "BEST_PERF" : "FAST_COMPILE";
    info["cache"]["max_prompt_len"] =
        settings.max_prompt.value_or(runtime.max_length() - settings.min_response);
    info["cache"]["min_response_len"] = settings.min_response;
  }
  if (const auto& sparse = settings.cpu.sparse) {
    info["sparse"] = {{"method", "xattention"},
                      {"selection", sparse->as_published ? "published" : "peak"},
                      {"threshold", short_form(sparse->threshold)},
                      {"stride", sparse->stride},
                      {"block", sparse->block},
                      {"tail", settings.sparse_prompts.dense_tail},
                      {"min_prompt", settings.sparse_prompts.min_tokens}};
  }
  info["draft"] = {{"drafter", settings.draft}};
  if (settings.draft != "none") {
    info["draft"]["tokens"] =
        settings.draft_shape.tokens ? OrderedJson(*settings.draft_shape.tokens) : "tuned";
    info["draft"]["depth"] = settings.draft_shape.depth;
  }
  if (const DraftHead* head = runtime.head()) {
    info["draft"]["feature_layers"] = head->feature_layers();
    info["draft"]["weight_bytes"] = head->backend().layout().weight_bytes;
  }
  info["sampling"] = describe_sampling(runtime.vocabulary().default_sampling);
  return info.dump(2, ' ', false, OrderedJson::error_handler_t::replace);
}

std::string with_backend_report(const std::string& description, const Runtime& runtime) {
  OrderedJson info = OrderedJson::parse(description);
  info.update(OrderedJson::parse(runtime.backend_report()), true);
  if (const std::int64_t tiles = runtime.vision().tiles_run(); tiles > 0)
    info["pictures"]["tiles_run"] = tiles;
  return info.dump(2);
}

}  // namespace octavo::engine
