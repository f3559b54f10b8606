#pragma once

#include <atomic>

#include "engine/jobs/requests.h"
#include "engine/load/backends.h"
#include "engine/load/drafting.h"
#include "engine/watched_backend.h"
#include "model/fingerprint.h"
#include "octavo/sequence.h"
#include "support/helpers.h"
#include "support/plain_cache.h"
#include "support/random_model.h"
#include "support/tested_backend.h"

namespace octavo::testing {

inline constexpr int kVocabulary = 67;

using engine::MakeDrafter;

// A runtime on a tiny random model, and a plain KV cache without sharing to check it against. Token n is the
// character '0' + n.
class Rig {
 public:
  // A page of 16 tokens takes 3.5 KiB, or 4 with float16 KV. Given both `head` and `make_drafter`, the
  // EAGLE-3 head keeps its KV complete, and the other drafter proposes the tokens.
  explicit Rig(const Options& options = {}, const model::Model& model = random_model(),
               std::vector<Token> end_tokens = {}, const MakeDrafter& make_drafter = {},
               const model::Model* head = nullptr)
      : settings(with_defaults(options)), plain(make_plain(model)) {
    static constexpr std::string_view kLetters =
        "0123456789:;<=>?@ABCDEFGHIJKLMNOPQRSTUVWXYZ[/]^_`abcdefghijklmnopqr";
    std::unique_ptr<backend::Backend> own = engine::make_backend(model, settings);
    if (head != nullptr)
      head_backend = std::make_shared<WatchedBackend>(engine::make_head_backend(*head, *own, settings));
    auto watched = std::make_unique<WatchedBackend>(std::move(own));
    backend = watched.get();
    const engine::Vocabulary vocabulary{kVocabulary, [](Token token) { return kLetters.substr(token, 1); },
                                        std::move(end_tokens)};
    engine::Runtime::Parts parts{model.spec, base::Hasher().add(model.final_norm()).digest(), vocabulary,
                                 std::move(watched), [this](const std::string&) { ++warnings; }};
    if (head != nullptr) engine::add_head(parts, *head, head_backend);
    parts.draw_seed = [] { return 0; };  // The tests compare answers that they give no seed.
    parts.identify_weights = [identity = model::identify(model)] { return identity; };
    parts.between_steps = options.between_steps;
    if (make_drafter) parts.make_drafter = make_drafter;
    runtime = std::make_shared<engine::Runtime>(std::move(parts), settings);
  }

  Sequence sequence(std::span<const Token> tokens = {}) const {
    Sequence result = runtime->sequence();
    result.append(tokens);
    return result;
  }

  Generation generate(std::span<const Token> prompt, const GenerateOptions& options) const {
    return engine::generate_many(runtime, prompt, 1, options).front();
  }

  std::vector<Token> tokens(int count) { return random_tokens(random, count, kVocabulary); }

  // Whether its logits are those of a fresh run over its tokens.
  bool is_fresh(Sequence& sequence) { return alike(sequence.logits(), plain.last_logits(sequence.tokens())); }

  // OpenVINO's float32 is checked against the CPU backend's. Its other precisions have no equal there.
  PlainCache make_plain(const model::Model& model) const {
    if (!settings.openvino || settings.openvino->weights != openvino::WeightMode::f32)
      return {model.spec, engine::make_backend(model, settings)};
    return {model, cpu::Settings{.weights = cpu::WeightMode::native, .kv = cpu::KvType::f32}};
  }

  void check_pages() const { runtime->lock().scheduler.check(); }

  std::mt19937 random{5};
  engine::Settings settings;
  PlainCache plain;
  WatchedBackend* backend;
  std::shared_ptr<WatchedBackend> head_backend;
  std::shared_ptr<engine::Runtime> runtime;
  std::atomic<int> warnings = 0;

 private:
  static Options with_defaults(Options options) {
    const char* threads = std::getenv("OCTAVO_TEST_THREADS");
    options.values.insert(
        {{"threads", threads != nullptr ? threads : "1"}, {"page_tokens", "16"}, {"cache_memory", "1M"}});
    return on_tested_backend(options);
  }
};

inline bool same_answer(const Generation& a, const Generation& b) {
  return a.tokens == b.tokens && alike(a.logprobs, b.logprobs) && a.text == b.text &&
         a.finish_reason == b.finish_reason;
}

}  // namespace octavo::testing
