#pragma once

#include "backend/openvino/placed_pages.h"

namespace octavo::openvino {

// The KV of both groups of layers, with the functions that Backend has for it. If the stages differ in the
// KV's type, each has its own pools, and a new row is written to both.
class KvCache {
 public:
  KvCache(const model::ModelSpec& spec, const Settings& settings, const AllocateBlock& allocate);

  int page_tokens() const { return layouts_.front().page_tokens; }
  int capacity() const { return capacity_; }
  bool has_two_layouts() const { return layouts_.size() > 1; }
  std::string type_names() const;
  std::vector<backend::LayerGroup> describe_groups() const;
  const KvTraffic& traffic() const { return traffic_; }

  PlacedPages& pages_of(KvGroup group) { return *groups_[static_cast<int>(group)]; }

  void reserve(int pages);
  void arrange(std::span<const backend::Holding> running);
  void discard_window(backend::PageId page);
  void discard_all();
  bool write(backend::PageId page, int row, const KvPool::Source& source, int first_row, int count);
  void copy_slots(std::span<const cache::SlotCopy> copies);
  void read_page(backend::PageId page, int slots, std::span<std::byte> out) const;
  void write_page(backend::PageId page, int slots, std::span<const std::byte> bytes);

 private:
  // Calls visit(index of a pool, row, offset) for each pool's part of each slot, as read_page lays them out.
  template <class Visit>
  void for_each_part(int slots, const Visit& visit) const;

  std::vector<KvLayout> layouts_;
  KvTraffic traffic_;
  std::array<std::unique_ptr<PlacedPages>, kKvGroups.size()> groups_;
  std::vector<PlacedPages*> used_groups_;  // Those that have layers.
  int capacity_ = 0;
};

}  // namespace octavo::openvino
