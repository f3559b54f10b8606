#include "engine/load/loading.h"

#include "base/fail.h"
#include "engine/load/backends.h"
#include "engine/load/drafting.h"
#include "engine/load/info.h"
#include "engine/load/load_progress.h"
#include "engine/load/model_files.h"
#include "engine/load/model_vocabulary.h"
#include "model/fingerprint.h"
#include "model/load/pooling_files.h"

namespace octavo::engine {
namespace {

// A step reads nearly all the experts' weights, but each expert gets only a small share of the rows.
constexpr int kChunkWithExperts = 512;
constexpr int kChunkOfEncoder = 512;
constexpr int kLeastEncoderCacheTokens = 1 << 14;

// An encoder's pages serve one step, and its positions end at its context.
void fit_settings_to_encoder(const model::Model& model, Settings& settings) {
  // A server gives the same options to all its models, so those that do not fit give only a warning.
  const auto warn = [&](const std::string& message) {
    if (settings.cpu.on_warning) settings.cpu.on_warning(message);
  };
  if (settings.context > model.spec.context && model.spec.token_types > 0) {
    warn(fmt::format("context is {}, but this encoder has only {} positions, and uses those",
                     *settings.context, model.spec.context));
    settings.context = model.spec.context;
  }
  if (!settings.context)
    settings.context = std::min(model.pooling.max_tokens.value_or(model.spec.context), model.spec.context);
  if (settings.model_chooses_chunk) settings.prefill.chunk = kChunkOfEncoder;
  // Four bits are calibrated on text that a model writes.
  cpu::WeightMode& weights = settings.openvino ? settings.openvino->weights : settings.cpu.weights;
  const bool has_drafter = settings.draft != "auto" && settings.draft != "none";
  if (settings.cpu.sparse || has_drafter || weights == cpu::WeightMode::q4)
    warn("weights q4, sparse attention and drafters do not apply to an encoder");
  if (weights == cpu::WeightMode::q4) weights = cpu::WeightMode::automatic;
  // OpenVINO's 8 bits have one scale for a whole row, which turns a short text's vector too far.
  if (settings.openvino && weights == cpu::WeightMode::automatic) weights = cpu::WeightMode::f16;
  settings.cpu.sparse.reset();
  settings.draft = "none";
  settings.disk_cache.clear();
}

void choose_pooling(model::Model& model, const text::Tokenizer& tokenizer, const Settings& settings) {
  model::Pooling& pooling = model.pooling;
  if (settings.pooling && (pooling.ranks() || !model.spec.is_encoder())) {
    pooling = {.kind = *settings.pooling, .lacks_head = pooling.lacks_head};
  } else if (settings.pooling) {
    pooling.kind = *settings.pooling;
  }
  if (pooling.ranking != model::Pooling::Ranking::yes_or_no || !pooling.layers.empty()) return;
  const std::vector<Token> yes = tokenizer.encode("yes"), no = tokenizer.encode("no");
  if (yes.size() != 1 || no.size() != 1 || std::max(yes[0], no[0]) >= model.spec.vocabulary_size)
    fail(ErrorKind::bad_file, "the reranker has no tokens for yes and no; download it again");
  pooling.layers = {model::difference_of_rows(model.lm_head(), yes[0], no[0])};
}

Loaded load_source(const std::string& name, const formats::ModelSource& source, Settings& settings,
                   const LoadProgress& progress) {
  progress.fail_if_cancelled();
  const Options& options = progress.options();
  // A drafter's model runs between this one's steps, so they share their threads.
  if (!settings.openvino) settings.start_threads(options.shared_threads.get());
  Loaded loaded{source.memory ? "" : source.path};
  model::Model& model = loaded.model = load_main_model(name, source, settings);
  loaded.text = std::make_shared<const Tokenizer::Impl>(source, settings, Presets(name));
  const AdapterTable adapters = add_adapters(model, settings);
  choose_pooling(model, loaded.text->tokenizer, settings);
  Runtime::Parts parts{model.spec, model::identify_outline(model), read_vocabulary(model, loaded.text),
                       make_backend(model, settings), options.on_warning};
  parts.pooling = model.pooling;
  parts.adapters = adapters;
  cpu::Settings for_tower = settings.cpu;
  if (settings.openvino && settings.openvino->weights == cpu::WeightMode::native)
    for_tower.weights = cpu::WeightMode::native;
  parts.vision = std::make_unique<Vision>(loaded.text->tower, for_tower, model.spec.hidden_size,
                                          parts.vocabulary.encode);
  if (!settings.mmproj.empty()) parts.vision->token();  // It checks that the tower fits.
  if (model.spec.is_encoder() && !settings.cache_memory)
    settings.cache_memory = std::max(kLeastEncoderCacheTokens, 2 * settings.context.value_or(0)) *
                            parts.backend->layout().slot_bytes();
  if (!source.memory) parts.identify_weights = identify_later(loaded.path, model);
  parts.between_steps = options.between_steps;
  if (const auto seed = model.defaults.sampling.seed) parts.draw_seed = [seed] { return *seed; };
  if (model.norms.contains(model::Role::final_norm)) parts.final_norm = model.final_norm();
  add_drafter(parts, model, {name, loaded.path}, settings, options.on_download);
  loaded.runtime = std::make_shared<Runtime>(std::move(parts), settings);
  loaded.info = describe(*loaded.runtime, settings, loaded.path, loaded.text->chat_template.exists());
  progress.fail_if_cancelled();
  return loaded;
}

}  // namespace

model::Model load_main_model(const std::string& name, const formats::ModelSource& source,
                             Settings& settings) {
  model::Model model = model::load_model(source);
  if (model.spec.drafting_head)
    fail(ErrorKind::bad_file, "{} is an assistant, which cannot run alone; give it as the draft of its model",
         name.empty() ? source.path.string() : name);
  Presets(name, settings.cpu.on_warning).apply(model.defaults, settings);
  if (model.spec.is_encoder()) fit_settings_to_encoder(model, settings);
  // Vectors and scores from the weights as stored should be as exact as those allow.
  if (settings.model_chooses_kv && settings.cpu.weights == cpu::WeightMode::native &&
      model.pooling.kind != model::Pooling::Kind::none)
    settings.cpu.kv = cpu::KvType::f32;
  if (!settings.context) settings.context = model.spec.short_context();
  model.spec.choose_rope_for(settings.context.value_or(model.spec.context));
  if (settings.model_chooses_chunk && model.spec.first_experts() != nullptr)
    settings.prefill.chunk = kChunkWithExperts;
  return model;
}

Loaded load(const std::string& name, const Options& options) {
  const LoadProgress progress(options);
  Settings settings(progress.options());
  const std::filesystem::path path =
      locate_runnable(name, hub::Need::weights, progress.options().on_download);
  return load_source(name, path, settings, progress);
}

Loaded load_from_memory(const formats::ModelSource& source, const Options& options) {
  const LoadProgress progress(options);
  Settings settings(progress.options());
  settings.keep_model_off_disk(options);
  return load_source("", source, settings, progress);
}

}  // namespace octavo::engine
