#pragma once

#include <memory>

#include "backend/backend.h"
#include "base/os/memory.h"

namespace octavo::backend {

// A model and its EAGLE-3 head, whose KV share pages. So whatever shares, moves, evicts or stores the model's
// slots does the same to the EAGLE-3 head's. A forward pass runs the model alone.
class PairedBackend final : public Backend {
 public:
  // Both must have the same page size. `head` has one group of layers, and reads the model's
  // `feature_layers`, which have `feature_size` floats together.
  PairedBackend(std::unique_ptr<Backend> model, std::shared_ptr<Backend> head,
                std::vector<int> feature_layers, int feature_size);

  const Layout& layout() const override { return layout_; }
  base::Digest fingerprint() const override;
  std::string report() const override { return model_->report(); }
  base::ThreadPool* pool() const override { return model_->pool(); }
  void reserve_pages(int count) override;
  void arrange(std::span<const Holding> running) override;
  void start(const Batch& batch) override { model_->start(batch); }
  bool advance() override { return model_->advance(); }
  void copy_slots(std::span<const SlotCopy> copies) override;
  void read_page(PageId page, int slots, std::span<std::byte> out) const override;
  void write_page(PageId page, int slots, std::span<const std::byte> bytes) override;
  std::size_t f16_slot_bytes() const override { return model_->f16_slot_bytes() + head_->f16_slot_bytes(); }
  void convert_f16_slot(const std::byte* in, std::byte* out) const override;
  void discard_window(PageId page) override { model_->discard_window(page); }
  void trim(const InUse& in_use) override;
  int count_missing_tiers(int tokens) const override { return model_->count_missing_tiers(tokens); }
  bool compile_missing_tier(int tokens) override { return model_->compile_missing_tier(tokens); }
  void reserve_states(int count) override;
  void read_state(StateId state, std::span<std::byte> out) const override;
  void write_state(StateId state, std::span<const std::byte> bytes) override;
  void accept_candidates(std::size_t segment, std::span<const int> offsets) override {
    model_->accept_candidates(segment, offsets);
  }

  // A recurrent model cannot run a state's last token again, so that token's features are a part of the
  // state.
  std::span<float> features_of(StateId state) const {
    return {state_features_[state], state_features_.stride()};
  }

 private:
  std::unique_ptr<Backend> model_;
  std::shared_ptr<Backend> head_;
  std::vector<int> feature_layers_;
  base::RowBuffer<float> state_features_;
  Layout layout_;
};

}  // namespace octavo::backend
