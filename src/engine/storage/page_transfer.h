#pragma once

#include <vector>

#include "engine/sequence_handle.h"

// Moves one page of KV between a sequence and a buffer. Each call owns the backend only for that copy, so
// steps go on while the caller reads or writes its file.
namespace octavo::engine {

// Returns the first `slots` slots of the sequence's page `index`, as a view of `buffer`. The view is empty if
// the sequence no longer has them.
std::span<const std::byte> export_page(const SequenceHandle& handle, int index, int slots,
                                       std::vector<std::byte>& buffer);

struct ImportedPage {
  int index = 0;
  std::span<const std::byte> slots;
  cache::PageKind kind = cache::PageKind::exact;
  int reordered_from = cache::kNotReordered;
  Scheduler::Victims victims = Scheduler::Victims::idle_only;
};

// Stores the page in the sequence. It returns false if there is no room, if the sequence has meanwhile lost
// its earlier pages, or after a stop request.
bool import_page(const SequenceHandle& handle, const ImportedPage& page, const std::stop_token& cancel = {});

// These do the same for the snapshot of the recurrent state at the end of page `index`. Without room for it,
// a snapshot is not imported, and its state is computed again.
std::span<const std::byte> export_snapshot(const SequenceHandle& handle, int index,
                                           std::vector<std::byte>& buffer);
void import_snapshot(const SequenceHandle& handle, int index, std::span<const std::byte> state,
                     const std::stop_token& cancel = {});

}  // namespace octavo::engine
