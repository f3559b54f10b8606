#pragma once

#include <memory>

#include "backend/backend.h"

namespace octavo::backend {

// A model and its EAGLE-3 head: a page holds the keys and values of both. So whatever
// shares, moves, evicts or stores the model's slots does the same to the head's. `forward` runs the model.
class PairedBackend final : public Backend {
 public:
  // Both have as many tokens in a page. The head has one group, and reads the model's `feature_layers`.
  PairedBackend(std::unique_ptr<Backend> model, std::shared_ptr<Backend> head,
                std::vector<int> feature_layers);

  const Layout& layout() const override { return layout_; }
  base::Digest fingerprint() const override;
  std::string report() const override { return model_->report(); }
  void reserve_pages(int count) override;
  void arrange(std::span<const Holding> running) override;
  void forward(const Batch& batch) override { model_->forward(batch); }
  void copy_slots(std::span<const SlotCopy> copies) override;
  void read_page(PageId page, int slots, std::span<std::byte> out) const override;
  void write_page(PageId page, int slots, std::span<const std::byte> bytes) override;
  void discard_window(PageId page) override { model_->discard_window(page); }

 private:
  std::unique_ptr<Backend> model_;
  std::shared_ptr<Backend> head_;
  std::vector<int> feature_layers_;
  Layout layout_;
};

}  // namespace octavo::backend
