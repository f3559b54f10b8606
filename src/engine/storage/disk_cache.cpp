#include "engine/storage/disk_cache.h"

#include <fmt/core.h>

#include "engine/storage/page_transfer.h"

namespace octavo::engine {
namespace {

void read_pages(const SequenceHandle& handle, const std::stop_token& cancel) {
  Runtime& runtime = handle.runtime();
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

// Looks for a later snapshot than memory has. The last token must run for its logits.
void read_snapshot(const SequenceHandle& handle, const std::stop_token& cancel) {
  Runtime& runtime = handle.runtime();
  cache::KvSequence& sequence = handle.sequence();
  int first_page = 0, end = 0;
  {
    const auto locked = runtime.lock();
    end = std::min(sequence.stored, std::max(sequence.size() - 1, 0));
    locked.cache.states().restore(sequence, end);
    first_page = sequence.state.position / locked.cache.page_tokens();
  }
  runtime.disk()->read_last_snapshot(
      {std::span(sequence.tokens).first(end), sequence.salt}, first_page,
      [&](int index, std::span<const std::byte> state) { import_snapshot(handle, index, state, cancel); });
}

}  // namespace

void read_disk_cache(const SequenceHandle& handle, const std::stop_token& cancel) {
  if (handle.runtime().disk() == nullptr) return;
  read_pages(handle, cancel);
  if (handle.runtime().spec().is_recurrent()) read_snapshot(handle, cancel);
}

void write_disk_cache(const SequenceHandle& handle, int tokens) {
  Runtime& runtime = handle.runtime();
  cache::KvSequence& sequence = handle.sequence();
  if (runtime.disk() == nullptr || !sequence.may_go_to_disk) return;
  try {
    std::vector<cache::PageKind> kinds;
    std::vector<int> snapshots;
    {
      const auto locked = runtime.lock();
      locked.cache.reuse_prefix(sequence);  // It may have been preempted since its job ended.
      tokens = std::min(tokens, sequence.reusable());
      for (int index = 0; index < locked.cache.pages_for(tokens); ++index)
        kinds.push_back(locked.cache.kind(sequence, index));
      snapshots = locked.cache.states().pages_worth_storing(sequence, std::min(tokens, sequence.size() - 1));
    }
    const cache::DiskStore::Prompt prompt{std::span(sequence.tokens).first(tokens), sequence.salt};
    std::vector<std::byte> buffer;
    // A snapshot is useless without its pages, so it is written first, and so evicted first.
    for (const int index : snapshots)
      runtime.disk()->write_snapshot(prompt, index, [&] { return export_snapshot(handle, index, buffer); });
    runtime.disk()->write(prompt, kinds,
                          [&](int index, int slots) { return export_page(handle, index, slots, buffer); });
  } catch (const std::exception& error) {
    runtime.warn(fmt::format("the disk cache is not updated: {}", error.what()));
  }
}

}  // namespace octavo::engine
