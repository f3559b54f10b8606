#pragma once

#include <memory>

#include "draft/tuner.h"
#include "engine/jobs/generate_job.h"
#include "engine/speculation/eagle_head.h"

namespace octavo::engine {

// For one answer. Any thread may call it.
using MakeDrafter = std::function<std::unique_ptr<draft::Drafter>(const Site&)>;

// What an engine's speculating answers share. The runtime's lock guards it.
struct Speculation {
  MakeDrafter make_drafter;
  draft::Tuner tuner;
  std::uint64_t observed_step = 0;
};

// Generates several tokens in a step where a drafter guesses them. It samples the model at each node as
// usual, and goes on to a child only if that is the token sampled. So the answer is the same with any drafter
// or none.
class SpeculatingJob final : public GenerateJob {
 public:
  SpeculatingJob(const Request& request, Speculation& speculation, cache::Cache& cache);

  void poll() override;
  Demand demand() const override;
  void describe(int past, std::span<backend::Row> rows) const override;
  void take(const Outputs& outputs) override;

 private:
  bool is_at_root() const { return has_begun() && track.stored == track.size() - 1; }

  // The child of `parent` that is the newest token, or -1. The tuner learns from all its children.
  int follow(int parent);

  Speculation& speculation_;
  cache::Cache& cache_;
  std::unique_ptr<draft::Drafter> drafter_;
  draft::TokenTree tree_;
  int drafted_at_ = 0;  // the track's size that the tree is for
  bool drafted_ = false;
  draft::Tuner::Round round_;
  std::vector<int> from_, to_;  // slots of the accepted candidates
};

}  // namespace octavo::engine
