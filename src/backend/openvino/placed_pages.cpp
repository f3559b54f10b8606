#include "backend/openvino/placed_pages.h"

#include <algorithm>
#include <utility>

#include "backend/openvino/tiers.h"

namespace octavo::openvino {

using backend::PageId;

std::size_t PlacedPages::slot_bytes() const {
  std::size_t bytes = 0;
  for (const KvPool& pool : pools_) bytes += pool.slot_bytes();
  return bytes;
}

void PlacedPages::reserve(int pages) {
  pages_.reserve(pages);
  occupants_.reserve(pages);
  capacity_ = pages;
}

void PlacedPages::grow(int places) {
  for (KvPool& pool : pools_) pool.grow(places, capacity_);
}

PlacedPages::Page& PlacedPages::page(PageId id) {
  if (id >= std::ssize(pages_)) pages_.resize(id + 1);
  return pages_[id];
}

void PlacedPages::add_place() {
  grow(static_cast<int>(occupants_.size()) + 1);
  occupants_.push_back(kNone);
}

int PlacedPages::lowest_vacant_place() {
  const auto place = std::ranges::find(occupants_, kNone) - occupants_.begin();
  if (place == std::ssize(occupants_)) add_place();
  return static_cast<int>(place);
}

void PlacedPages::occupy(PageId id, int place) {
  page(id).place = place;
  occupants_[place] = id;
}

void PlacedPages::vacate(PageId id) {
  if (page(id).place != kNone) occupants_[page(id).place] = kNone;
  page(id).place = kNone;
}

int PlacedPages::place_of(PageId id) {
  if (page(id).place == kNone) occupy(id, lowest_vacant_place());
  return page(id).place;
}

void PlacedPages::discard(PageId id) {
  vacate(id);
  page(id).rows = 0;
}

std::optional<std::int64_t> PlacedPages::stored_slot(PageId id, int row) const {
  if (id >= std::ssize(pages_) || pages_[id].place == kNone) return std::nullopt;
  return std::int64_t{pages_[id].place} * page_tokens() + row;
}

std::int64_t PlacedPages::slot_to_write(PageId id, int row, int count) {
  page(id).rows = std::max(page(id).rows, row + count);
  return std::int64_t{place_of(id)} * page_tokens() + row;
}

bool PlacedPages::write(PageId id, int row, const KvPool::Source& source, int first_row, int count) {
  const std::int64_t slot = slot_to_write(id, row, count);
  bool fits = true;
  for (KvPool& pool : pools_) fits = pool.write(slot, source, first_row, count) && fits;
  traffic_.written += count * pools_.front().slot_bytes();
  if (pools_.size() > 1) traffic_.converted += count * pools_.back().slot_bytes();
  return fits;
}

// A page may move while its request is in prefill, or when a request first holds it. After that it stays.
void PlacedPages::arrange(std::span<const backend::Holding> running) {
  ++round_;
  movable_.clear();
  int held = 0;
  for (const backend::Holding& holding : running) {
    const int first_seen = window_ > 0 ? std::max(holding.stored - window_, 0) / page_tokens() : 0;
    for (int index = first_seen; index < std::ssize(holding.pages); ++index) {
      const PageId id = holding.pages[index];
      const bool is_written = index * page_tokens() < holding.stored;
      if (is_written && page(id).place == kNone) continue;  // It was evicted.
      const std::uint64_t last_held = std::exchange(page(id).round, round_);
      if (last_held == round_) continue;
      ++held;
      if (last_held == round_ - 1 && !holding.starts) continue;
      movable_.push_back(id);
      if (!is_written) discard(id);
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
void PlacedPages::move_to(PageId id, int place) {
  const PageId idle = occupants_[place];
  const int from = page(id).place;
  const int aside = idle == kNone ? kNone : from != kNone ? from : lowest_vacant_place();
  vacate(id);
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

void PlacedPages::copy_slots(std::span<const cache::SlotCopy> copies) {
  const int size = page_tokens();
  copies_.clear();
  for (const auto& [from, to] : copies) {
    // A source that was evicted has nothing to copy.
    if (const auto source = stored_slot(static_cast<PageId>(from / size), static_cast<int>(from % size)))
      copies_.push_back(
          {*source, slot_to_write(static_cast<PageId>(to / size), static_cast<int>(to % size))});
  }
  for (KvPool& pool : pools_) pool.copy_slots(copies_);
  traffic_.copied += slot_bytes() * copies_.size();
}

}  // namespace octavo::openvino
