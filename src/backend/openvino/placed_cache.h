#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include "backend/backend.h"
#include "backend/openvino/kv_pool.h"

namespace octavo::openvino {

// Gives each of the engine's pages a place in the pool. A graph reads the pool from its start up to the
// highest place that it needs, so the pages of running requests are kept lowest, and idle ones move out of
// their way.
//
// If the stages differ in KV layout, each has its own pool, and a new row is written to both.
class PlacedCache {
 public:
  // Totals, in bytes of KV.
  struct Traffic {
    std::atomic<std::uint64_t> written = 0;    // New rows.
    std::atomic<std::uint64_t> converted = 0;  // New rows again, in the second pool.
    std::atomic<std::uint64_t> copied = 0;     // Past rows, for a fork, a reorder or an accepted branch.
    std::atomic<std::uint64_t> compacted = 0;  // Pages that changed places.
  };

  // Both layouts must have the same page size.
  PlacedCache(const KvLayout& prefill, const KvLayout& generate, int layers);

  int page_tokens() const { return pools_.front().layout().page_tokens; }
  int capacity() const { return capacity_; }
  std::size_t slot_bytes() const;
  std::span<const KvPool> pools() const { return pools_; }
  const KvPool& pool(backend::Stage stage) const {
    return stage == backend::Stage::prefill ? pools_.front() : pools_.back();
  }

  // Any thread may call these two at any time.
  const Traffic& traffic() const { return traffic_; }
  std::size_t committed_bytes() const;

  void reserve(int pages);
  void arrange(std::span<const backend::Holding> running);

  // A page that has no place gets the lowest vacant one.
  int place_of(backend::PageId id);

  // Stores a new row: source(layer, half) gives its vectors, which lie `head_stride` floats apart. Returns
  // false if a number had to be clamped.
  template <class Source>
  bool write(backend::PageId page, int row, std::size_t head_stride, const Source& source) {
    const std::int64_t slot = slot_to_write(page, row);
    bool fits = true;
    for (KvPool& pool : pools_) {
      for (int layer = 0; layer < layers_; ++layer) {
        for (const KvPool::Half half : {KvPool::keys, KvPool::values})
          fits = pool.write(layer, half, slot, source(layer, half), head_stride) && fits;
      }
    }
    traffic_.written += pools_.front().slot_bytes();
    if (pools_.size() > 1) traffic_.converted += pools_.back().slot_bytes();
    return fits;
  }

  void copy_slots(std::span<const cache::SlotCopy> copies);
  void read_page(backend::PageId id, int slots, std::span<std::byte> out) const;
  void write_page(backend::PageId id, int slots, std::span<const std::byte> bytes);

 private:
  static constexpr int kNone = -1;

  struct Page {
    int place = kNone;
    int rows = 0;             // The rows from this one on have not been written.
    std::uint64_t round = 0;  // The latest call of `arrange` in which a running request held it.
  };

  Page& page(backend::PageId id);
  std::int64_t slot_to_write(backend::PageId id, int row);
  void add_place();
  int lowest_vacant_place();
  void vacate(backend::PageId id);
  void occupy(backend::PageId id, int place);
  void move_to(backend::PageId id, int place);

  int layers_;
  std::atomic<int> capacity_ = 0;     // It is set once the pools have their memory.
  std::atomic<int> used_places_ = 0;  // The size of `occupants_`, for other threads.
  std::vector<KvPool> pools_;
  std::vector<Page> pages_;
  std::vector<backend::PageId> occupants_;  // By place.
  std::vector<backend::PageId> movable_;
  std::vector<cache::SlotCopy> copies_;
  std::uint64_t round_ = 1;
  Traffic traffic_;
};

}  // namespace octavo::openvino
