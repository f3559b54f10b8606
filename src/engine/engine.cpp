#include "octavo/engine.h"

#include "base/fail.h"
#include "engine/drafting.h"
#include "engine/info.h"
#include "engine/loaded_tokenizer.h"
#include "engine/requests.h"
#include "formats/hub/locate.h"

namespace octavo {
namespace {

// Norm weights are never quantised, and training changes them.
base::Digest identify(const model::Model& model) {
  const model::ModelSpec& spec = model.spec;
  base::Hasher hasher;
  hasher.add(std::array{spec.vocabulary_size, spec.hidden_size, spec.mlp_size, spec.heads, spec.kv_heads});
  for (const model::LayerWeights& layer : model.layers) hasher.add(layer.attention_norm).add(layer.mlp_norm);
  return hasher.add(model.final_norm).digest();
}

engine::Vocabulary make_vocabulary(const model::Model& model,
                                   const std::shared_ptr<const Tokenizer::Impl>& text) {
  engine::Vocabulary vocabulary{model.spec.vocabulary_size,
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

struct Engine::Impl {
  Tokenizer tokenizer;
  std::shared_ptr<engine::Runtime> runtime;
  std::string info;
};

Engine::Engine(const std::string& model, const Options& options) {
  engine::Settings settings(options);
  // A drafter's model runs between this one's steps, so they share their threads.
  settings.cpu.pool =
      std::make_shared<base::ThreadPool>(std::max(settings.prefill.threads, settings.generate.threads));
  const std::filesystem::path path = hub::locate_model(model, hub::Need::weights, options.on_download);
  const model::Model loaded = model::load_model(path);
  const auto text = std::make_shared<const Tokenizer::Impl>(path, settings.chat_template_file);
  engine::Runtime::Parts parts{loaded.spec, identify(loaded), make_vocabulary(loaded, text),
                               cpu::make_backend(loaded, settings.cpu), options.on_warning};
  engine::add_drafter(parts, settings, options.on_download);
  auto runtime = std::make_shared<engine::Runtime>(std::move(parts), settings);
  std::string info = engine::describe(*runtime, settings, path, text->chat_template.exists());
  impl_ = std::make_unique<Impl>(Impl{Tokenizer(text), std::move(runtime), std::move(info)});
}

Engine::Engine(Engine&&) noexcept = default;
Engine& Engine::operator=(Engine&&) noexcept = default;
Engine::~Engine() = default;

const Tokenizer& Engine::tokenizer() const { return impl_->tokenizer; }

int Engine::context() const { return impl_->runtime->most_tokens(); }

int Engine::vocabulary_size() const { return impl_->runtime->spec().vocabulary_size; }

std::string Engine::info() const { return impl_->info; }

Generation Engine::generate(std::span<const Token> prompt, const GenerateOptions& options) {
  return std::move(generate_many(prompt, 1, options).front());
}

std::vector<Generation> Engine::generate_many(std::span<const Token> prompt, int samples,
                                              const GenerateOptions& options) {
  return engine::generate_many(impl_->runtime, prompt, samples, options);
}

std::vector<float> Engine::score(std::span<const Token> tokens, int first) {
  return engine::score(impl_->runtime, tokens, first);
}

Sequence Engine::sequence() { return impl_->runtime->sequence(); }

}  // namespace octavo
