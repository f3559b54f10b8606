#pragma once

#include <memory>

#include "backend/backend.h"

namespace octavo::backend {

// A model and its EAGLE-3 head, as one layer group: a page holds the keys and values of both. So whatever
// shares, moves, evicts or stores the model's slots does the same to the head's. `forward` runs the model.
class PairedBackend final : public Backend {
 public:
  // Both have one group, with as many tokens in a page. The head reads the model's `feature_layers`.
  PairedBackend(std::unique_ptr<Backend> model, std::shared_ptr<Backend> head,
                std::vector<int> feature_layers);

  const Layout& layout() const override { return layout_; }
  base::Digest fingerprint() const override;
  std::string report() const override { return model_->report(); }
  void reserve_pages(int group, int count) override;
  void arrange(int group, std::span<const Holding> running) override;
  void forward(const Batch& batch) override { model_->forward(batch); }
  void copy_slots(int group, std::span<const SlotCopy> copies) override;
  void read_page(int group, PageId page, int slots, std::span<std::byte> out) const override;
  void write_page(int group, PageId page, int slots, std::span<const std::byte> bytes) override;

 private:
  std::unique_ptr<Backend> model_;
  std::shared_ptr<Backend> head_;
  std::vector<int> feature_layers_;
  Layout layout_;
};

}  // namespace octavo::backend
