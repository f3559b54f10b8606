#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "backend/backend.h"
#include "backend/openvino/kv_pool.h"

namespace octavo::openvino {

// Totals, in bytes of KV. Any thread may read them.
struct KvTraffic {
  std::atomic<std::uint64_t> written = 0;    // New rows.
  std::atomic<std::uint64_t> converted = 0;  // New rows again, in the second pool.
  std::atomic<std::uint64_t> copied = 0;     // Past rows, for a fork, a reorder or an accepted branch.
  std::atomic<std::uint64_t> compacted = 0;  // Pages that changed places.
};

// Gives each of the engine's pages a place in the pools of one group of layers. A graph reads a pool from its
// start up to the highest place that it needs, so the pages that running requests can see are kept lowest,
// and the others move out of their way.
class PlacedPages {
 public:
  // The pools have one page size. `window` is the furthest that a row sees, or 0. `traffic` must outlive it.
  PlacedPages(std::vector<KvPool> pools, int window, KvTraffic& traffic)
      : pools_(std::move(pools)), window_(window), traffic_(traffic) {}

  int page_tokens() const { return pools_.front().layout().page_tokens; }
  int layer_count() const { return pools_.front().layer_count(); }
  int window() const { return window_; }
  std::size_t slot_bytes() const;
  std::span<KvPool> pools() { return pools_; }
  std::span<const KvPool> pools() const { return pools_; }

  void reserve(int pages);
  void grow(int places);  // Makes that many places readable.
  void arrange(std::span<const backend::Holding> running);
  void discard(backend::PageId id);
  void discard_all() {
    for (backend::PageId id = 0; id < std::ssize(pages_); ++id) discard(id);
  }

  // A page that has no place gets the lowest vacant one.
  int place_of(backend::PageId id);
  std::optional<std::int64_t> stored_slot(backend::PageId id, int row) const;
  std::int64_t slot_to_write(backend::PageId id, int row, int count = 1);

  // As KvPool::write, for every pool.
  bool write(backend::PageId id, int row, const KvPool::Source& source, int first_row, int count);
  void copy_slots(std::span<const cache::SlotCopy> copies);

 private:
  static constexpr int kNone = -1;

  struct Page {
    int place = kNone;
    int rows = 0;             // The rows from this one on have not been written.
    std::uint64_t round = 0;  // The latest call of `arrange` in which a running request held it.
  };

  Page& page(backend::PageId id);
  void add_place();
  int lowest_vacant_place();
  void vacate(backend::PageId id);
  void occupy(backend::PageId id, int place);
  void move_to(backend::PageId id, int place);

  std::vector<KvPool> pools_;
  int window_;
  KvTraffic& traffic_;
  int capacity_ = 0;
  std::vector<Page> pages_;
  std::vector<backend::PageId> occupants_;  // By place.
  std::vector<backend::PageId> movable_;
  std::vector<cache::SlotCopy> copies_;
  std::uint64_t round_ = 1;
};

}  // namespace octavo::openvino
