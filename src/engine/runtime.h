#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "base/fair_mutex.h"
#include "cache/disk_store.h"
#include "engine/load/cache_sizes.h"
#include "engine/schedule/stepper.h"
#include "engine/speculation/speculating_job.h"
#include "model/pooling.h"
#include "model/spec.h"
#include "octavo/sequence.h"

namespace octavo::engine {

// A loaded model and its cache, shared by an Engine and its Sequences.
//
// It has no thread of its own. A caller that waits for its job takes the lock and runs a step, which serves
// every other job too. So a lone caller never switches threads, and a slow one holds nobody up.
class Runtime : public std::enable_shared_from_this<Runtime> {
 public:
  struct Parts {
    model::ModelSpec spec;
    base::Digest model_identity;  // the same in every precision
    Vocabulary vocabulary;
    std::unique_ptr<backend::Backend> backend;
    std::function<void(const std::string&)> on_warning;
    MakeDrafter make_drafter;         // empty for none
    std::unique_ptr<EagleHead> head;  // if that is the drafter
    model::Pooling pooling;
    std::vector<float> final_norm;        // for embeddings
    std::function<void()> between_steps;  // may be empty
  };

  Runtime(Parts parts, const Settings& settings);

  Sequence sequence() { return Sequence(shared_from_this()); }

  const model::ModelSpec& spec() const { return parts_.spec; }
  const Vocabulary& vocabulary() const { return parts_.vocabulary; }
  const model::Pooling& pooling() const { return parts_.pooling; }
  std::span<const float> final_norm() const { return parts_.final_norm; }
  const backend::Layout& layout() const { return parts_.backend->layout(); }
  const CacheSizes& sizes() const { return sizes_; }
  const EagleHead* head() const { return parts_.head.get(); }
  int context() const { return context_; }
  int capacity_tokens() const { return cache_.capacity_tokens(); }
  int most_tokens() const { return std::min(context_, capacity_tokens()); }
  const cache::DiskStore* disk() const { return disk_ ? &*disk_ : nullptr; }
  void warn(const std::string& message) const;

  // What marks a file's slots as made by this model and these numerics. The first call reads all the weights.
  const cache::SlotFileHeader& identity(cache::PageKind kind = cache::PageKind::exact);

  // Before a call runs a track: decides which of its rows attend sparsely.
  void plan_attention(cache::Track& track, bool dense = false);

  // Each throws if its argument does not suit the model. `what` names the tokens in the message.
  void check_tokens(std::span<const Token> tokens) const;
  void check_length(std::size_t tokens, std::string_view what, int spare = 0) const;
  void check_prompt(std::size_t tokens) const;

  // What the options constrain an answer to, if anything. It may take a while, and holds no step up.
  std::optional<sampling::Grammar> compile_grammar(const GenerateOptions& options);

  std::unique_ptr<GenerateJob> make_generate_job(cache::Track& track, const GenerateOptions& options,
                                                 int sample, const sampling::Grammar* grammar = nullptr);

  // The lock, and what it guards.
  struct Locked {
    std::lock_guard<base::FairMutex> guard;
    Scheduler& scheduler;
    cache::Cache& cache;
    backend::Backend& backend;
  };
  Locked lock() { return {std::lock_guard(mutex_), scheduler_, cache_, *parts_.backend}; }

  // Returns when all the jobs are done, and throws the first one's error. After each step that touched one,
  // it calls `collect` with the lock and `report` without.
  void run(std::span<Job* const> jobs, const std::function<void()>& collect = {},
           const std::function<void()>& report = {});

 private:
  Parts parts_;
  int context_;
  std::optional<int> max_prompt_;
  int min_response_;
  SparsePrompts sparse_;
  CacheSizes sizes_;
  base::FairMutex mutex_;
  cache::Cache cache_;
  Scheduler scheduler_;
  Stepper stepper_;
  Speculation speculation_;
  std::once_flag indexed_vocabulary_;
  std::optional<sampling::GrammarCompiler> grammars_;
  std::once_flag identified_;
  cache::Identities identities_;
  std::optional<cache::DiskStore> disk_;
};

}  // namespace octavo::engine
