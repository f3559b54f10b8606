#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "base/once.h"
#include "base/seed.h"
#include "cache/disk_store.h"
#include "engine/jobs/generate_job.h"
#include "engine/load/adapters.h"
#include "engine/load/cache_sizes.h"
#include "engine/load/lazy_identity.h"
#include "engine/speculation/draft_head.h"
#include "engine/step/step_loop.h"
#include "model/pooling.h"
#include "model/spec.h"
#include "octavo/generator.h"
#include "octavo/sequence.h"

namespace octavo::engine {

// A loaded model with its KV cache, shared by an Engine and its Sequences. Any thread may call it.
class Runtime : public std::enable_shared_from_this<Runtime> {
 public:
  struct Parts {
    model::ModelSpec spec;
    base::Digest model_outline;  // model::identify_outline
    Vocabulary vocabulary;
    std::unique_ptr<backend::Backend> backend;
    std::function<void(const std::string&)> on_warning;
    MakeDrafter make_drafter;  // Empty if there is no drafter.
    // Null unless the drafter is an EAGLE-3 head, an MTP head or an assistant.
    std::unique_ptr<DraftHead> head;
    model::Pooling pooling;
    std::vector<float> final_norm;        // Embeddings are pooled from features, which come before this norm.
    std::function<void()> between_steps;  // As in Options.
    std::function<std::uint64_t()> draw_seed = base::fresh_seed;  // For a request that gives none.
    LazyIdentity identify_weights = [] { return std::nullopt; };
    AdapterTable adapters;
    std::unique_ptr<Vision> vision;        // Null in a draft model.
    std::shared_ptr<Runtime> draft_model;  // Null unless a smaller model drafts.
  };

  Runtime(Parts parts, const Settings& settings);

  // These are as in Engine.
  Sequence sequence();
  Generator generator(std::span<const Token> prompt, GenerateOptions options);
  void trim();
  void warm_up(int tokens, const std::function<void(int done, int total)>& on_progress,
               const std::stop_token& cancel);

  const model::ModelSpec& spec() const { return parts_.spec; }
  const Vocabulary& vocabulary() const { return parts_.vocabulary; }
  const model::Pooling& pooling() const { return parts_.pooling; }
  std::span<const float> final_norm() const { return parts_.final_norm; }
  const AdapterTable& adapters() const { return parts_.adapters; }
  Vision& vision() const { return *parts_.vision; }
  const backend::Layout& layout() const { return parts_.backend->layout(); }
  // Without the right to step, only what any thread may call at any time can be used.
  const backend::Backend& backend() const { return *parts_.backend; }
  const CacheSizes& sizes() const { return sizes_; }
  const DraftHead* head() const { return parts_.head.get(); }
  int context() const { return context_; }
  int capacity_tokens() const { return sizes_.pages * layout().page_tokens; }
  int max_length() const { return std::min(context_, capacity_tokens()); }  // Of one sequence, in tokens.
  cache::DiskStore* disk() const { return disk_.get(); }
  void warn(const std::string& message) const;

  // These two never wait for a step or for the lock.
  Bookkeeping::PageCounts page_counts() const { return books_.page_counts(); }
  std::string backend_report() const { return parts_.backend->report(); }

  // The first call of each reads all the weights.
  const cache::KvIdentity& identity();
  const std::optional<base::Digest>& weights_identity();

  // Decides which of a sequence's rows attend sparsely. Call it before a job runs the sequence.
  void plan_attention(cache::KvSequence& sequence, bool dense = false);

  // Each throws if its argument does not suit the model. `what` names the tokens in the message, and
  // `answer_tokens` must fit after them.
  void check_tokens(std::span<const Token> tokens) const;
  void check_length(std::size_t tokens, std::string_view what, int answer_tokens = 0) const;
  void check_prompt(std::size_t tokens) const;
  void check_has_logits() const;
  int longest_prompt() const;  // The most tokens that check_prompt allows.

  // The grammar that the options ask for, if any. Compiling may take a while, and holds no step up.
  std::optional<sampling::Grammar> compile_grammar(const GenerateOptions& options);

  std::uint64_t draw_seed() const { return parts_.draw_seed(); }

  std::unique_ptr<GenerateJob> make_generate_job(const GenerateJob::Request& request);

  // The bookkeeping, locked for as long as this lives.
  struct Locked {
    std::lock_guard<Bookkeeping> guard;
    Scheduler& scheduler;
    cache::Cache& cache;
  };
  Locked lock() { return {std::lock_guard(books_), books_.scheduler, books_.cache}; }

  StepLoop& steps() { return steps_; }

 private:
  std::shared_ptr<const sampling::GrammarCompiler> grammar_compiler();

  // These are for the model and its drafter together. The second returns false if no tier was missing.
  int count_missing_tiers(int tokens);
  bool compile_missing_tier(int tokens);

  Parts parts_;
  int context_;
  std::optional<int> max_prompt_;
  int min_response_;
  SparsePrompts sparse_;
  CacheSizes sizes_;
  Bookkeeping books_;
  StepLoop steps_;
  Speculation speculation_;
  std::mutex grammars_mutex_;
  std::shared_ptr<const sampling::GrammarCompiler> grammars_;  // Null until a request needs it.
  base::Once identity_made_;
  cache::KvIdentity identity_;
  base::Once weights_identified_;
  std::optional<base::Digest> weights_identity_;
  std::unique_ptr<cache::DiskStore> disk_;
};

}  // namespace octavo::engine
