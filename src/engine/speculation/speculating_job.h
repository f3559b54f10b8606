#pragma once

#include <memory>

#include "engine/jobs/generate_job.h"
#include "engine/speculation/speculation.h"

namespace octavo::engine {

// Generates several tokens in a step when a drafter has proposed them. It samples the model at each tree node
// as usual, and goes on to a child only if that child is the token sampled. So the answer is the same with
// any drafter or none.
class SpeculatingJob final : public GenerateJob {
 public:
  SpeculatingJob(const Request& request, Speculation& speculation, Bookkeeping& books);

  bool wants_draft() const override { return is_decoding() && !has_current_draft(); }
  void draft(const std::stop_token& interrupt) override;
  Demand demand() const override;
  void fill_rows(int past, std::span<backend::Row> rows) const override;
  void consume(const Outputs& outputs) override;
  void learn(const Outputs& outputs) override;
  std::span<const int> accepted_draft() const override { return accepted_; }

 private:
  bool is_decoding() const {
    return has_begun() && tokens_left() > 0 && sequence.stored == sequence.size() - 1;
  }
  bool has_current_draft() const { return drafted_at_ == sequence.size() && tokens_left() > 0; }
  int find_sampled_child(int parent) const;

  Speculation& speculation_;
  std::unique_ptr<draft::Drafter> drafter_;
  draft::TokenTree tree_;
  int drafted_at_ = 0;  // The sequence's size when the tree was made.
  bool ran_drafter_ = false;
  bool has_verified_ = false;  // Whether the latest step ran the tree.
  draft::Tuner::Round round_;
  std::vector<int> accepted_;
};

}  // namespace octavo::engine
