#include "engine/storage/disk_cache.h"

#include <fmt/core.h>

#include "engine/storage/page_transfer.h"

namespace octavo::engine {

void read_disk_cache(const SequenceHandle& handle, const std::stop_token& cancel) {
  Runtime& runtime = handle.runtime();
  if (runtime.disk() == nullptr) return;
  cache::KvSequence& sequence = handle.sequence();
  int first_page = 0;
  {
    const auto locked = runtime.lock();
    locked.cache.reuse_prefix(sequence);
    // Computing one token costs less than looking for it.
    if (sequence.is_reordered() || sequence.size() - sequence.stored <= 1) return;
    first_page = sequence.stored / locked.cache.page_tokens();
  }
  runtime.disk()->read({sequence.tokens, sequence.salt, sequence.sparse_end}, first_page,
                       [&](int index, cache::PageKind kind, std::span<const std::byte> slots) {
                         return import_page(handle, {index, slots, kind}, cancel);
                       });
}

void write_disk_cache(const SequenceHandle& handle, int tokens) {
  Runtime& runtime = handle.runtime();
  cache::KvSequence& sequence = handle.sequence();
  if (runtime.disk() == nullptr || !sequence.may_go_to_disk) return;
  try {
    std::vector<cache::PageKind> kinds;
    {
      const auto locked = runtime.lock();
      locked.cache.reuse_prefix(sequence);  // It may have been preempted since its job ended.
      tokens = std::min(tokens, sequence.reusable());
      for (int index = 0; index < locked.cache.pages_for(tokens); ++index)
        kinds.push_back(locked.cache.kind(sequence, index));
    }
    std::vector<std::byte> buffer;
    runtime.disk()->write({std::span(sequence.tokens).first(tokens), sequence.salt}, kinds,
                          [&](int index, int slots) { return export_page(handle, index, slots, buffer); });
  } catch (const std::exception& error) {
    runtime.warn(fmt::format("the disk cache is not updated: {}", error.what()));
  }
}

}  // namespace octavo::engine
