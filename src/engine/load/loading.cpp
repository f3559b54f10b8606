#include "engine/load/loading.h"

#include "base/fail.h"
#include "engine/load/backends.h"
#include "engine/load/drafting.h"
#include "engine/load/info.h"
#include "engine/load/model_files.h"
#include "engine/load/model_vocabulary.h"
#include "model/fingerprint.h"

namespace octavo::engine {
namespace {

// A step reads nearly all the experts' weights, but each expert gets only a small share of the rows.
constexpr int kChunkWithExperts = 512;

}  // namespace

model::Model load_main_model(const std::string& name, const std::filesystem::path& path, Settings& settings) {
  model::Model model = model::load_model(path);
  if (model.spec.eagle3)
    fail(ErrorKind::bad_file, "{} is an assistant, which cannot run alone; give it as the draft of its model",
         name);
  Presets(name, settings.cpu.on_warning).apply(model.defaults, settings);
  if (!settings.context) settings.context = model.spec.short_context();
  model.spec.choose_rope_for(settings.context.value_or(model.spec.context));
  if (settings.model_chooses_chunk && model.spec.first_experts() != nullptr)
    settings.prefill.chunk = kChunkWithExperts;
  return model;
}

Loaded load(const std::string& name, const Options& options) {
  Settings settings(options);
  // A drafter's model runs between this one's steps, so they share their threads.
  if (!settings.openvino) settings.start_threads(options.shared_threads.get());
  Loaded loaded{locate_runnable(name, hub::Need::weights, options.on_download)};
  const model::Model& model = loaded.model = load_main_model(name, loaded.path, settings);
  loaded.text =
      std::make_shared<const Tokenizer::Impl>(loaded.path, settings.chat_template_file, Presets(name));
  Runtime::Parts parts{model.spec, model::identify_outline(model), read_vocabulary(model, loaded.text),
                       make_backend(model, settings), options.on_warning};
  parts.pooling = model.pooling;
  if (settings.pooling) parts.pooling = {.kind = *settings.pooling, .lacks_head = model.pooling.lacks_head};
  parts.identify_weights = identify_later(loaded.path, model);
  parts.between_steps = options.between_steps;
  if (const auto seed = model.defaults.sampling.seed) parts.draw_seed = [seed] { return *seed; };
  parts.final_norm = model.final_norm();
  add_drafter(parts, model, {name, loaded.path}, settings, options.on_download);
  loaded.runtime = std::make_shared<Runtime>(std::move(parts), settings);
  loaded.info = describe(*loaded.runtime, settings, loaded.path, loaded.text->chat_template.exists());
  return loaded;
}

}  // namespace octavo::engine
