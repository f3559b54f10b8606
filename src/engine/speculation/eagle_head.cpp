#include "engine/speculation/eagle_head.h"

#include <algorithm>
#include <cmath>

#include "sampling/likeliest.h"
#include "sampling/log_softmax.h"

namespace octavo::engine {
namespace {

constexpr int kFrontier = 4;  // on a CPU, a wider level costs more than it finds
constexpr int kMaxHeadRows = 1 + draft::kMaxDraftTokens;

}  // namespace

EagleHead::EagleHead(const model::Model& head, const model::Fusion& fusion,
                     std::shared_ptr<backend::Backend> backend)
    : backend_(std::move(backend)),
      feature_layers_(fusion.layers),
      tokens_(fusion.tokens),
      output_layer_(head.spec.layers),
      states_(head.spec.hidden_size),
      logits_(tokens_.size()) {
  rows_.reserve(kMaxHeadRows);
  nodes_.reserve(kMaxHeadRows);
  children_.reserve(kFrontier * draft::kChildren);
  states_.reserve(kMaxHeadRows);
  logits_.reserve(kFrontier);
}

int EagleHead::grow(const Site& site, draft::TokenTree& tree) {
  const cache::Track& track = site.track;
  if (track.featured != track.stored) return 0;  // it has just got its pages back
  rows_.assign(1, {.token = track.tokens.back(), .position = track.stored, .input = track.features.data()});
  nodes_.assign(1, -1);
  int passes = 0;
  for (int first_row = 0; first_row < std::ssize(rows_); ++passes) {
    if (!run(site, first_row, passes == 0 ? backend::Input::features : backend::Input::state)) break;
    const int first_child = static_cast<int>(tree.candidates().size());
    add_children(tree, first_row);
    first_row = static_cast<int>(rows_.size());
    choose_frontier(tree, first_child);
  }
  return passes;
}

bool EagleHead::run(const Site& site, int first_row, backend::Input input) {
  const int rows = static_cast<int>(rows_.size());
  const int slots = site.track.stored + rows;
  if (slots > site.most_slots || !site.cache.reserve(site.track, slots)) return false;
  for (int i = 0; i < rows; ++i) {
    rows_[i].read_only = i < first_row;
    rows_[i].wants_logits = rows_[i].wants_features = i >= first_row;
  }
  const backend::PageTable table = site.track.pages;
  const backend::Segment segment{
      backend::Stage::generate, table, site.track.stored, rows_, {&output_layer_, 1}};
  backend_->forward({.segments = {&segment, 1},
                     .logits = {logits_[0], logits_[rows - first_row]},
                     .features = {states_[first_row], states_[rows]},
                     .input = input});
  return true;
}

void EagleHead::add_children(draft::TokenTree& tree, int first_row) {
  for (int row = first_row; row < std::ssize(rows_); ++row) {
    const std::span<const float> logits(logits_[row - first_row], tokens_.size());
    const sampling::LogSoftmax softmax(logits);
    for (const int index : sampling::likeliest<draft::kChildren>(logits)) {
      tree.add(nodes_[row], tokens_[index], std::exp(softmax.of(logits[index])));
    }
  }
}

void EagleHead::choose_frontier(const draft::TokenTree& tree, int first_child) {
  const std::span<const draft::Candidate> candidates = tree.candidates();
  children_.clear();
  for (int node = first_child; node < std::ssize(candidates); ++node) {
    if (tree.wants_children(node)) children_.push_back(node);
  }
  std::ranges::sort(children_, {}, [&](int node) { return std::pair(-candidates[node].chance, node); });
  const int count = std::min({kFrontier, static_cast<int>(children_.size()), tree.room() / draft::kChildren,
                              kMaxHeadRows - static_cast<int>(rows_.size())});
  for (const int node : std::span(children_).first(count)) {
    const int parent = static_cast<int>(std::ranges::find(nodes_, candidates[node].parent) - nodes_.begin());
    rows_.push_back({.token = candidates[node].token,
                     .position = rows_[parent].position + 1,
                     .parent = parent,
                     .input = states_[parent]});
    nodes_.push_back(node);
  }
}

}  // namespace octavo::engine
