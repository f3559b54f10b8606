#pragma once

#include <memory>

#include "backend/backend.h"

namespace octavo::backend {

// A model and its EAGLE-3 head, whose KV share pages. So whatever shares, moves, evicts or stores the model's
// slots does the same to the EAGLE-3 head's. A forward pass runs the model alone.
class PairedBackend final : public Backend {
 public:
  // Both must have the same page size. `head` has one group of layers, and reads the model's
  // `feature_layers`.
  PairedBackend(std::unique_ptr<Backend> model, std::shared_ptr<Backend> head,
                std::vector<int> feature_layers);

  const Layout& layout() const override { return layout_; }
  base::Digest fingerprint() const override;
  std::string report() const override { return model_->report(); }
  void reserve_pages(int count) override;
  void arrange(std::span<const Holding> running) override;
  void start(const Batch& batch) override { model_->start(batch); }
  bool advance() override { return model_->advance(); }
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
