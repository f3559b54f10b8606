#include "engine/speculation/draft_head.h"

#include <algorithm>

#include "base/math.h"
#include "sampling/log_softmax.h"
#include "sampling/top_k.h"

namespace octavo::engine {
namespace {

constexpr int kMaxHeadRows = 1 + draft::kMaxDraftTokens;

}  // namespace

DraftHead::DraftHead(const model::Model& head, const model::HeadSpec& head_spec,
                     std::shared_ptr<backend::Backend> backend)
    : backend_(std::move(backend)),
      feature_layers_(head_spec.feature_layers),
      tokens_(head_spec.tokens),
      output_layer_(head.spec.layer_count()),
      states_(head.spec.hidden_size),
      logits_(tokens_.size()) {
  rows_.reserve(kMaxHeadRows);
  nodes_.reserve(kMaxHeadRows);
  expandable_.reserve(kMaxLevelRows * draft::kDraftTopK);
  states_.reserve(kMaxHeadRows);
  logits_.reserve(kMaxLevelRows);
}

int DraftHead::grow(const DraftContext& context, draft::TokenTree& tree) {
  const cache::KvSequence& sequence = context.sequence;
  // After a preemption the features are missing until the next step has run.
  if (sequence.features_end != sequence.stored) return 0;
  rows_.assign(
      1, {.token = sequence.tokens.back(), .position = sequence.stored, .input = sequence.features.data()});
  nodes_.assign(1, -1);
  int passes = 0;
  for (int first_row = 0; first_row < std::ssize(rows_) && run_level(context, first_row); ++passes) {
    const int first_child = static_cast<int>(tree.candidates().size());
    add_children(tree, first_row);
    first_row = static_cast<int>(rows_.size());
    choose_next_level(tree, first_child);
  }
  return passes;
}

bool DraftHead::run_level(const DraftContext& context, int first_row) {
  const int rows = static_cast<int>(rows_.size());
  for (int i = 0; i < rows; ++i) rows_[i].wants_logits = rows_[i].wants_features = i >= first_row;
  const std::span<backend::Segment> segments = plan_level(context, rows_, first_row);
  if (segments.empty()) return false;
  for (backend::Segment& segment : segments) segment.feature_layers = {&output_layer_, 1};
  backend_->forward({.segments = segments,
                     .logits = {logits_[0], logits_[rows - first_row]},
                     .features = {states_[first_row], states_[rows]},
                     .input = first_row == 0 ? backend::Input::features : backend::Input::state});
  return true;
}

void DraftHead::add_children(draft::TokenTree& tree, int first_row) {
  for (int row = first_row; row < std::ssize(rows_); ++row) {
    const std::span<const float> logits(logits_[row - first_row], tokens_.size());
    const sampling::LogSoftmax softmax(logits);
    for (const int index : sampling::top_k_indices<draft::kDraftTopK>(logits))
      tree.add(nodes_[row], tokens_[index], base::math::exp_float(softmax.logprob(logits[index])));
  }
}

void DraftHead::choose_next_level(const draft::TokenTree& tree, int first_child) {
  const std::span<const draft::Candidate> candidates = tree.candidates();
  expandable_.clear();
  for (int node = first_child; node < std::ssize(candidates); ++node) {
    if (tree.wants_children(node)) expandable_.push_back(node);
  }
  std::ranges::sort(expandable_, {}, [&](int node) { return std::pair(-candidates[node].acceptance, node); });
  const int count =
      std::min({kMaxLevelRows, static_cast<int>(expandable_.size()), tree.room() / draft::kDraftTopK,
                kMaxHeadRows - static_cast<int>(rows_.size())});
  for (const int node : std::span(expandable_).first(count)) {
    const int parent = static_cast<int>(std::ranges::find(nodes_, candidates[node].parent) - nodes_.begin());
    rows_.push_back({.token = candidates[node].token,
                     .position = rows_[parent].position + 1,
                     .parent = parent,
                     .input = states_[parent]});
    nodes_.push_back(node);
  }
}

}  // namespace octavo::engine
