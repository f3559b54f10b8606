#pragma once

#include <atomic>

#include "engine/jobs/requests.h"
#include "engine/load/backends.h"
#include "engine/load/drafting.h"
#include "octavo/sequence.h"
#include "support/helpers.h"
#include "support/plain_cache.h"
#include "support/random_model.h"
#include "support/tested_backend.h"

namespace octavo::testing {

inline constexpr int kVocabulary = 67;

// A backend with counters and with faults on demand.
class WatchedBackend : public backend::Backend {
 public:
  explicit WatchedBackend(std::unique_ptr<Backend> inner) : inner_(std::move(inner)) {}

  const backend::Layout& layout() const override { return inner_->layout(); }
  base::Digest fingerprint() const override { return inner_->fingerprint(); }
  std::string report() const override { return inner_->report(); }
  void reserve_pages(int count) override { inner_->reserve_pages(count); }
  void arrange(std::span<const backend::Holding> running) override { inner_->arrange(running); }

  // A failing step has written its slots by then.
  void forward(const backend::Batch& batch) override {
    inner_->forward(batch);
    if (on_step) on_step(batch);
    ++steps;
    for (const backend::Segment& segment : batch.segments) {
      for (const backend::Row& row : segment.rows) ++(row.read_only ? rerun_rows : written_rows);
    }
    maybe_fail();
  }

  void copy_slots(std::span<const backend::SlotCopy> copies) override {
    maybe_fail();
    copied_slots += static_cast<int>(copies.size());
    if (!skips_copies) inner_->copy_slots(copies);
  }

  void read_page(backend::PageId page, int slots, std::span<std::byte> out) const override {
    inner_->read_page(page, slots, out);
  }

  void write_page(backend::PageId page, int slots, std::span<const std::byte> bytes) override {
    maybe_fail();
    inner_->write_page(page, slots, bytes);
  }

  void discard_window(backend::PageId page) override {
    ++discards;
    inner_->discard_window(page);
  }

  std::atomic<int> discards = 0;
  std::atomic<int> steps = 0, written_rows = 0, rerun_rows = 0, copied_slots = 0;
  std::atomic<int> calls_until_failure = -1;
  bool skips_copies = false;
  std::function<void(const backend::Batch&)> on_step;

 private:
  void maybe_fail() {
    if (calls_until_failure-- == 0) throw Error(Error::Kind::internal, "an injected failure");
  }

  std::unique_ptr<Backend> inner_;
};

using engine::MakeDrafter;

// A runtime on a tiny random model, whose token n is the letter '0' + n, and a plain cache to check it by.
class Rig {
 public:
  // A page of 16 tokens takes 4 KiB. With both a head and `make_drafter`, the head is fed and the other
  // drafts.
  explicit Rig(Options options = {}, const model::Model& model = random_model(),
               std::vector<Token> end_tokens = {}, const MakeDrafter& make_drafter = {},
               const model::Model* head = nullptr)
      : settings(with_defaults(std::move(options))), plain(make_plain(model)) {
    static constexpr std::string_view kLetters =
        "0123456789:;<=>?@ABCDEFGHIJKLMNOPQRSTUVWXYZ[/]^_`abcdefghijklmnopqr";
    auto watched = std::make_unique<WatchedBackend>(engine::make_backend(model, settings));
    backend = watched.get();
    const engine::Vocabulary vocabulary{kVocabulary, [](Token token) { return kLetters.substr(token, 1); },
                                        std::move(end_tokens)};
    engine::Runtime::Parts parts{model.spec, base::Hasher().add(model.final_norm).digest(), vocabulary,
                                 std::move(watched), [this](const std::string&) { ++warnings; }};
    if (head != nullptr) {
      head_backend = std::make_shared<WatchedBackend>(engine::make_backend(*head, settings));
      engine::add_head(parts, *head, head_backend);
    }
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

  bool is_fresh(Sequence& sequence) { return alike(sequence.logits(), plain.last_logits(sequence.tokens())); }

  // OpenVINO's float32 is checked against the CPU backend's. Its other precisions have no equal there.
  PlainCache make_plain(const model::Model& model) const {
    if (!settings.openvino) return {model, settings.cpu};
    if (settings.openvino->weights != openvino::WeightMode::f32)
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
    options.values.insert({{"threads", "1"}, {"page_tokens", "16"}, {"cache_memory", "1M"}});
    return on_tested_backend(options);
  }
};

inline bool same_answer(const Generation& a, const Generation& b) {
  return a.tokens == b.tokens && alike(a.logprobs, b.logprobs) && a.text == b.text &&
         a.finish_reason == b.finish_reason;
}

}  // namespace octavo::testing
