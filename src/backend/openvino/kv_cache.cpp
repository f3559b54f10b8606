#include "backend/openvino/kv_cache.h"

#include <algorithm>

namespace octavo::openvino {

KvCache::KvCache(const model::ModelSpec& spec, const Settings& settings, const AllocateBlock& allocate)
    : layouts_{{settings.prefill, settings}} {
  if (const KvLayout other(settings.generate, settings); other != layouts_.front()) layouts_.push_back(other);
  for (const KvGroup group : kKvGroups) {
    std::vector<KvPool> pools;
    pools.reserve(layouts_.size());
    for (const KvLayout& layout : layouts_) pools.emplace_back(layout, spec, group, allocate);
    const int window = group == KvGroup::windowed ? spec.largest(&model::Attention::window) : 0;
    groups_[static_cast<int>(group)] = std::make_unique<PlacedPages>(std::move(pools), window, traffic_);
    if (pages_of(group).layer_count() > 0) used_groups_.push_back(&pages_of(group));
  }
}

std::string KvCache::type_names() const {
  std::string names;
  for (const KvLayout& layout : layouts_)
    names += (names.empty() ? "" : "+") + std::string(layout.type_name());
  return names;
}

std::vector<backend::LayerGroup> KvCache::describe_groups() const {
  std::vector<backend::LayerGroup> all;
  all.reserve(used_groups_.size());
  for (const PlacedPages* group : used_groups_) {
    all.push_back({group->window() > 0 ? "sliding_window" : "attention", group->layer_count(), type_names(),
                   group->slot_bytes() * page_tokens(), group->window()});
  }
  return all;
}

void KvCache::reserve(int pages) {
  for (PlacedPages* group : used_groups_) group->reserve(pages);
  capacity_ = pages;
}

void KvCache::arrange(std::span<const backend::Holding> running) {
  for (PlacedPages* group : used_groups_) group->arrange(running);
}

void KvCache::discard_window(backend::PageId page) { pages_of(KvGroup::windowed).discard(page); }

void KvCache::discard_all() {
  for (PlacedPages* group : used_groups_) group->discard_all();
}

bool KvCache::write(backend::PageId page, int row, const KvPool::Source& source, int first_row, int count) {
  bool fits = true;
  for (PlacedPages* group : used_groups_) fits = group->write(page, row, source, first_row, count) && fits;
  return fits;
}

void KvCache::copy_slots(std::span<const cache::SlotCopy> copies) {
  for (PlacedPages* group : used_groups_) group->copy_slots(copies);
}

template <class Visit>
void KvCache::for_each_part(int slots, const Visit& visit) const {
  std::size_t offset = 0;
  for (int row = 0; row < slots; ++row) {
    for (std::size_t pool = 0; pool < layouts_.size(); ++pool) {
      visit(pool, row, offset);
      for (const PlacedPages* group : used_groups_) offset += group->pools()[pool].slot_bytes();
    }
  }
}

// What was evicted reads as zeros.
void KvCache::read_page(backend::PageId page, int slots, std::span<std::byte> out) const {
  std::size_t slot_bytes = 0;
  for (const PlacedPages* group : used_groups_) slot_bytes += group->slot_bytes();
  std::fill_n(out.begin(), slots * slot_bytes, std::byte{0});
  for_each_part(slots, [&](std::size_t pool, int row, std::size_t offset) {
    for (const PlacedPages* group : used_groups_) {
      if (const auto slot = group->stored_slot(page, row))
        group->pools()[pool].export_slot(*slot, &out[offset]);
    }
  });
}

void KvCache::write_page(backend::PageId page, int slots, std::span<const std::byte> bytes) {
  for_each_part(slots, [&](std::size_t pool, int row, std::size_t offset) {
    for (PlacedPages* group : used_groups_)
      group->pools()[pool].import_slot(group->slot_to_write(page, row), &bytes[offset]);
  });
}

}  // namespace octavo::openvino
