#pragma once

#include <memory>
#include <vector>

#include "backend/backend.h"
#include "base/os/memory.h"
#include "cache/cache.h"
#include "draft/drafter.h"
#include "model/model.h"

namespace octavo::engine {

// Where an answer's drafter works. All of it is touched only under the engine's lock.
struct Site {
  cache::Track& track;
  cache::Cache& cache;
  int most_slots;  // that the track may have
};

// An EAGLE-3 head, whose keys and values share the model's pages. It grows one tree at a time.
class EagleHead {
 public:
  EagleHead(const model::Model& head, const model::Fusion& fusion, std::shared_ptr<backend::Backend> backend);

  backend::Backend& backend() const { return *backend_; }
  std::span<const int> feature_layers() const { return feature_layers_; }

  // Grows the tree a level in each pass, from the track's last token, and returns the number of passes. Its
  // rows go to reserved slots, which the model's step then writes anew from true features.
  int grow(const Site& site, draft::TokenTree& tree);

 private:
  bool run(const Site& site, int first_row, backend::Input input);  // false if pages are lacking
  void add_children(draft::TokenTree& tree, int first_row);
  void choose_frontier(const draft::TokenTree& tree, int first_child);

  std::shared_ptr<backend::Backend> backend_;
  std::vector<int> feature_layers_;
  std::vector<Token> tokens_;  // by logit
  int output_layer_;
  std::vector<backend::Row> rows_;  // the root, and then each level's frontier
  std::vector<int> nodes_;          // by row: its candidate
  std::vector<int> children_;
  base::RowBuffer<float> states_;  // by row
  base::RowBuffer<float> logits_;  // by row of the frontier
};

class EagleDrafter final : public draft::Drafter {
 public:
  EagleDrafter(EagleHead& head, const Site& site) : head_(head), site_(site) {}

  int propose(std::span<const Token> /*tokens*/, draft::TokenTree& tree) override {
    return head_.grow(site_, tree);
  }

 private:
  EagleHead& head_;
  Site site_;
};

}  // namespace octavo::engine
