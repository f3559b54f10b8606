#include "backend/openvino/placed_cache.h"

#include <algorithm>
#include <utility>

#include "backend/openvino/tiers.h"

namespace octavo::openvino {

using backend::PageId;

PlacedCache::PlacedCache(const KvLayout& prefill, const KvLayout& generate, int layers) : layers_(layers) {
  pools_.emplace_back(prefill, layers);
  if (generate != prefill) pools_.emplace_back(generate, layers);
}

std::size_t PlacedCache::slot_bytes() const {
  std::size_t bytes = 0;
  for (const KvPool& pool : pools_) bytes += pool.slot_bytes();
  return bytes;
}

void PlacedCache::reserve(int pages) {
  for (KvPool& pool : pools_) pool.reserve(pages);
  pages_.reserve(pages);
  occupants_.reserve(pages);
  capacity_ = pages;
}

// Asking the system about a whole pool would take milliseconds for each gigabyte. So this stops at the tier
// that holds every place ever used.
std::size_t PlacedCache::committed_bytes() const {
  const int places = std::min<int>(coarse_tier_for(used_places_), capacity_);
  if (places == 0) return 0;
  std::size_t bytes = 0;
  for (const KvPool& pool : pools_) bytes += pool.committed_bytes(places);
  return bytes;
}

PlacedCache::Page& PlacedCache::page(PageId id) {
  if (id >= std::ssize(pages_)) pages_.resize(id + 1);
  return pages_[id];
}

void PlacedCache::add_place() {
  occupants_.push_back(kNone);
  ++used_places_;
}

int PlacedCache::lowest_vacant_place() {
  const auto place = std::ranges::find(occupants_, kNone) - occupants_.begin();
  if (place == std::ssize(occupants_)) add_place();
  return static_cast<int>(place);
}

void PlacedCache::occupy(PageId id, int place) {
  page(id).place = place;
  occupants_[place] = id;
}

void PlacedCache::vacate(PageId id) {
  if (page(id).place != kNone) occupants_[page(id).place] = kNone;
  page(id).place = kNone;
}

int PlacedCache::place_of(PageId id) {
  if (page(id).place == kNone) occupy(id, lowest_vacant_place());
  return page(id).place;
}

std::int64_t PlacedCache::slot_to_write(PageId id, int row) {
  page(id).rows = std::max(page(id).rows, row + 1);
  return std::int64_t{place_of(id)} * page_tokens() + row;
}

// A page may move while its request is in prefill, or when a request first holds it. After that it stays.
void PlacedCache::arrange(std::span<const backend::Holding> running) {
  ++round_;
  movable_.clear();
  int held = 0;
  for (const backend::Holding& holding : running) {
    for (int index = 0; index < std::ssize(holding.pages); ++index) {
      const PageId id = holding.pages[index];
      const std::uint64_t last_held = std::exchange(page(id).round, round_);
      if (last_held == round_) continue;
      ++held;
      if (last_held == round_ - 1 && !holding.starts) continue;
      movable_.push_back(id);
      if (index * page_tokens() < holding.stored) continue;
      vacate(id);
      page(id).rows = 0;
    }
  }
  const int tier = tier_for(held);
  int lowest = 0;
  for (const PageId id : movable_) {
    if (page(id).place != kNone && page(id).place < tier) continue;
    const auto is_held = [&](PageId occupant) { return occupant != kNone && page(occupant).round == round_; };
    while (lowest < std::ssize(occupants_) && is_held(occupants_[lowest])) ++lowest;
    if (lowest == std::ssize(occupants_)) add_place();
    move_to(id, lowest);
  }
}

// An idle page at `place` moves to this page's old place, or to a vacant one if this page had none.
void PlacedCache::move_to(PageId id, int place) {
  const PageId idle = occupants_[place];
  const int from = page(id).place;
  vacate(id);
  const int aside = idle == kNone ? kNone : from != kNone ? from : lowest_vacant_place();
  const int rows = std::max(page(id).rows, idle != kNone ? page(idle).rows : 0);
  for (KvPool& pool : pools_) {
    if (from != kNone && idle != kNone) {
      pool.swap_places(from, place, rows);
    } else if (from != kNone) {
      pool.copy_place(from, place, rows);
    } else if (idle != kNone) {
      pool.copy_place(place, aside, rows);
    }
  }
  traffic_.compacted += slot_bytes() * rows * ((from != kNone ? 1 : 0) + (idle != kNone ? 1 : 0));
  if (idle != kNone) occupy(idle, aside);
  occupy(id, place);
}

void PlacedCache::copy_slots(std::span<const cache::SlotCopy> copies) {
  const int size = page_tokens();
  copies_.clear();
  for (const auto& [from, to] : copies) {
    copies_.push_back({std::int64_t{place_of(static_cast<PageId>(from / size))} * size + from % size,
                       slot_to_write(static_cast<PageId>(to / size), static_cast<int>(to % size))});
  }
  for (KvPool& pool : pools_) pool.copy_slots(copies_);
  traffic_.copied += slot_bytes() * copies.size();
}

void PlacedCache::read_page(PageId id, int slots, std::span<std::byte> out) const {
  std::byte* next = out.data();
  for (int row = 0; row < slots; ++row) {
    for (const KvPool& pool : pools_) {
      pool.export_slot(std::int64_t{pages_[id].place} * page_tokens() + row, next);
      next += pool.slot_bytes();
    }
  }
}

void PlacedCache::write_page(PageId id, int slots, std::span<const std::byte> bytes) {
  const std::byte* next = bytes.data();
  for (int row = 0; row < slots; ++row) {
    for (KvPool& pool : pools_) {
      pool.import_slot(slot_to_write(id, row), next);
      next += pool.slot_bytes();
    }
  }
}

}  // namespace octavo::openvino
