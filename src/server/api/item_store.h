#pragma once

#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string>

namespace octavo::server::api {

// The latest responses and output items of the Responses API, in memory, for clients that send back only
// their ids. A caller finds only its own. Any thread may call it.
class ItemStore {
 public:
  struct Key {
    std::string caller, id;

    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 sees a pointer in the generated comparison
    auto operator<=>(const Key&) const = default;
  };

  // An item is JSON text. The least recently used ones make room.
  void add(const Key& key, std::string item);
  std::optional<std::string> find(const Key& key);

 private:
  struct Entry {
    Key key;
    std::string item;
  };

  std::mutex mutex_;
  std::list<Entry> entries_;  // The most recently used one is last.
  std::map<Key, std::list<Entry>::iterator> index_;
  std::size_t bytes_ = 0;
};

}  // namespace octavo::server::api
