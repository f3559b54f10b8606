#include "server/api/item_store.h"

namespace octavo::server::api {
namespace {

constexpr std::size_t kMaxStoredBytes = std::size_t{64} << 20U;
constexpr std::size_t kEntryBytes = 512;  // About what an item's keys and nodes take.

}  // namespace

void ItemStore::add(const Key& key, std::string item) {
  const std::lock_guard guard(mutex_);
  if (index_.contains(key)) return;
  bytes_ += item.size() + kEntryBytes;
  index_.emplace(key, entries_.insert(entries_.end(), Entry{key, std::move(item)}));
  while (bytes_ > kMaxStoredBytes) {
    bytes_ -= entries_.front().item.size() + kEntryBytes;
    index_.erase(entries_.front().key);
    entries_.pop_front();
  }
}

std::optional<std::string> ItemStore::find(const Key& key) {
  const std::lock_guard guard(mutex_);
  const auto found = index_.find(key);
  if (found == index_.end()) return std::nullopt;
  entries_.splice(entries_.end(), entries_, found->second);
  return found->second->item;
}

}  // namespace octavo::server::api
