#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <functional>
#include <memory>
#include <thread>

#include "backend/backend.h"
#include "octavo/error.h"

namespace octavo::testing {

// Wraps a backend to count its work and to inject faults. It fails the test if two calls overlap.
class WatchedBackend : public backend::Backend {
 public:
  explicit WatchedBackend(std::unique_ptr<Backend> inner) : inner_(std::move(inner)) {}

  const backend::Layout& layout() const override { return inner_->layout(); }
  base::Digest fingerprint() const override { return inner_->fingerprint(); }
  std::string report() const override { return inner_->report(); }
  base::ThreadPool* pool() const override { return inner_->pool(); }
  std::size_t f16_slot_bytes() const override { return inner_->f16_slot_bytes(); }
  void convert_f16_slot(const std::byte* in, std::byte* out) const override {
    inner_->convert_f16_slot(in, out);
  }
  void reserve_pages(int count) override { inner_->reserve_pages(count); }

  void arrange(std::span<const backend::Holding> running) override {
    const Call call(*this);
    inner_->arrange(running);
  }

  void start(const backend::Batch& batch) override {
    const Call call(*this);
    ++started_passes;
    is_mid_pass = true;
    batch_ = batch;
    inner_->start(batch);
  }

  // An injected failure comes after the pass has written its slots.
  bool advance() override {
    const Call call(*this);
    ++layers;
    if (on_layer) on_layer(batch_);
    if (stalls) {
      std::this_thread::yield();
      return false;
    }
    if (!inner_->advance()) return false;
    is_mid_pass = false;
    if (on_step) on_step(batch_);
    ++steps;
    for (const backend::Segment& segment : batch_.segments) {
      for (const backend::Row& row : segment.rows) ++(row.read_only ? rerun_rows : written_rows);
    }
    maybe_fail();
    return true;
  }

  void copy_slots(std::span<const backend::SlotCopy> copies) override {
    const Call call(*this);
    if (is_mid_pass) ++writes_mid_pass;
    maybe_fail();
    copied_slots += static_cast<int>(copies.size());
    if (!skips_copies) inner_->copy_slots(copies);
  }

  void read_page(backend::PageId page, int slots, std::span<std::byte> out) const override {
    const Call call(*this);
    inner_->read_page(page, slots, out);
  }

  void write_page(backend::PageId page, int slots, std::span<const std::byte> bytes) override {
    const Call call(*this);
    if (is_mid_pass) ++writes_mid_pass;
    maybe_fail();
    inner_->write_page(page, slots, bytes);
  }

  void discard_window(backend::PageId page) override {
    const Call call(*this);
    ++discards;
    inner_->discard_window(page);
  }

  void trim(const backend::InUse& in_use) override { inner_->trim(in_use); }
  int count_missing_tiers(int tokens) const override { return inner_->count_missing_tiers(tokens); }
  bool compile_missing_tier(int tokens) override { return inner_->compile_missing_tier(tokens); }
  void reserve_states(int count) override { inner_->reserve_states(count); }

  void read_state(backend::StateId state, std::span<std::byte> out) const override {
    const Call call(*this);
    inner_->read_state(state, out);
  }

  void write_state(backend::StateId state, std::span<const std::byte> bytes) override {
    const Call call(*this);
    if (is_mid_pass) ++writes_mid_pass;
    inner_->write_state(state, bytes);
  }

  void accept_candidates(std::size_t segment, std::span<const int> offsets) override {
    const Call call(*this);
    inner_->accept_candidates(segment, offsets);
  }

  std::atomic<int> started_passes = 0, layers = 0, steps = 0;
  std::atomic<int> written_rows = 0, rerun_rows = 0, copied_slots = 0, discards = 0;
  std::atomic<bool> is_mid_pass = false;  // It stays set after a pass is abandoned.
  std::atomic<int> writes_mid_pass = 0;

  std::atomic<int> calls_until_failure = -1;
  std::atomic<bool> stalls = false;  // While it is set, a pass seems to have ever more layers.
  bool skips_copies = false;
  std::function<void(const backend::Batch&)> on_layer;  // Called before each layer.
  std::function<void(const backend::Batch&)> on_step;   // Called after the last layer.

 private:
  struct Call {
    explicit Call(const WatchedBackend& watched) : calls(watched.calls_) {
      EXPECT_EQ(calls.fetch_add(1, std::memory_order_relaxed), 0) << "two threads are in the backend";
    }
    ~Call() { calls.fetch_sub(1, std::memory_order_relaxed); }

    std::atomic<int>& calls;
  };

  void maybe_fail() {
    if (calls_until_failure-- == 0) throw Error(Error::Kind::internal, "an injected failure");
  }

  std::unique_ptr<Backend> inner_;
  backend::Batch batch_;
  mutable std::atomic<int> calls_ = 0;
};

}  // namespace octavo::testing
