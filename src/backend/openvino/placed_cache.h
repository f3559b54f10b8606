#pragma once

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
// If the stages differ in layout, each has a pool, and a new row is converted once, to be written to both.
class PlacedCache {
 public:
  // Bytes of keys and values, since the start.
  struct Traffic {
    std::uint64_t written = 0;    // new rows
    std::uint64_t converted = 0;  // new rows, again, for a second layout
    std::uint64_t copied = 0;     // past rows, for a fork, a reorder or an accepted branch
    std::uint64_t compacted = 0;  // pages that changed places
  };

  // The layouts have as many tokens in a page.
  PlacedCache(const KvLayout& prefill, const KvLayout& generate, int layers);

  int page_tokens() const { return pools_.front().layout().page_tokens; }
  int capacity() const { return capacity_; }
  std::size_t slot_bytes() const;
  std::span<const KvPool> pools() const { return pools_; }
  const KvPool& pool(backend::Stage stage) const {
    return stage == backend::Stage::prefill ? pools_.front() : pools_.back();
  }
  const Traffic& traffic() const { return traffic_; }

  void reserve(int pages);
  void arrange(std::span<const backend::Holding> running);

  // A page that has no place gets the lowest vacant one.
  int place_of(backend::PageId id);

  // Stores a new row: source(layer, half) gives its vectors, which lie `head_stride` floats apart.
  template <class Source>
  void write(backend::PageId page, int row, std::size_t head_stride, const Source& source) {
    const std::int64_t slot = slot_to_write(page, row);
    for (KvPool& pool : pools_) {
      for (int layer = 0; layer < layers_; ++layer) {
        for (const KvPool::Half half : {KvPool::keys, KvPool::values})
          pool.write(layer, half, slot, source(layer, half), head_stride);
      }
      (&pool == &pools_.front() ? traffic_.written : traffic_.converted) += pool.slot_bytes();
    }
  }

  void copy_slots(std::span<const cache::SlotCopy> copies);
  void read_page(backend::PageId id, int slots, std::span<std::byte> out) const;
  void write_page(backend::PageId id, int slots, std::span<const std::byte> bytes);

 private:
  static constexpr int kNone = -1;

  struct Page {
    int place = kNone;
    int rows = 0;             // no later one has been written
    std::uint64_t round = 0;  // the last in which a running request held it
  };

  Page& page(backend::PageId id);
  std::int64_t slot_to_write(backend::PageId id, int row);
  int lowest_vacant_place();
  void vacate(backend::PageId id);
  void occupy(backend::PageId id, int place);
  void bring_down(backend::PageId id, int place);

  int layers_;
  int capacity_ = 0;
  std::vector<KvPool> pools_;
  std::vector<Page> pages_;
  std::vector<backend::PageId> occupants_;  // by place
  std::vector<backend::PageId> movable_;
  std::vector<cache::SlotCopy> copies_;
  std::uint64_t round_ = 1;
  Traffic traffic_;
};

}  // namespace octavo::openvino
