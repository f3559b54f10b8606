#include "engine/load/loading.h"

#include "base/fail.h"
#include "engine/load/backends.h"
#include "engine/load/drafting.h"
#include "engine/load/info.h"
#include "formats/hub/locate.h"
#include "model/fingerprint.h"

namespace octavo::engine {
namespace {

Vocabulary make_vocabulary(const model::Model& model, const std::shared_ptr<const Tokenizer::Impl>& text) {
  Vocabulary vocabulary{model.spec.vocabulary_size,
                        [text](Token token) { return text->tokenizer.bytes(token); },
                        model.defaults.end_tokens};
  std::vector<Token>& ends = vocabulary.end_tokens;
  std::ranges::copy(text->tokenizer.end_tokens(), std::back_inserter(ends));
  std::ranges::sort(ends);
  ends.erase(std::unique(ends.begin(), ends.end()), ends.end());
  try {
    vocabulary.default_sampling = sampling::resolve(model.defaults.sampling);
  } catch (const Error& error) {
    fail(ErrorKind::bad_file, "in the model's generation settings, {}", error.what());
  }
  return vocabulary;
}

}  // namespace

Loaded load(const std::string& name, const Options& options) {
  Settings settings(options);
  // A drafter's model runs between this one's steps, so they share their threads.
  const int threads = std::max(settings.prefill.threads, settings.generate.threads);
  if (!settings.openvino) settings.cpu.pool = std::make_shared<base::ThreadPool>(threads);
  settings.cpu.on_warning = options.on_warning;
  Loaded loaded{hub::locate_model(name, hub::Need::weights, options.on_download)};
  const model::Model& model = loaded.model = model::load_model(loaded.path);
  loaded.model.spec.choose_rope_for(settings.context.value_or(model.spec.context));
  loaded.text = std::make_shared<const Tokenizer::Impl>(loaded.path, settings.chat_template_file);
  Runtime::Parts parts{model.spec, model::identify(model), make_vocabulary(model, loaded.text),
                       make_backend(model, settings), options.on_warning};
  parts.pooling = model.pooling;
  if (settings.pooling) parts.pooling = {.kind = *settings.pooling, .lacks_head = model.pooling.lacks_head};
  parts.between_steps = options.between_steps;
  parts.final_norm = model.final_norm();
  add_drafter(parts, model, settings, options.on_download);
  loaded.runtime = std::make_shared<Runtime>(std::move(parts), settings);
  loaded.info = describe(*loaded.runtime, settings, loaded.path, loaded.text->chat_template.exists());
  return loaded;
}

}  // namespace octavo::engine
