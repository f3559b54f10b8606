#include "engine/storage/page_transfer.h"

namespace octavo::engine {
namespace {

// Cuts the sequence at `first`, and reserves the slots from there to `end`.
bool reserve_for_import(const SequenceHandle& handle, int first, int end, Scheduler::Victims victims) {
  cache::KvSequence& sequence = handle.sequence();
  const auto locked = handle.runtime().lock();
  if (sequence.stored < first) return false;
  locked.cache.truncate(sequence, first);
  if (locked.cache.windows().usable_slots(sequence, first) < first) return false;
  return locked.scheduler.make_room(sequence, victims,
                                    [&] { return locked.scheduler.reserve(sequence, end, first, end); });
}

}  // namespace

// Only the owner of the backend can preempt a sequence, so these functions may read it without the lock.

std::span<const std::byte> export_page(const SequenceHandle& handle, int index, int slots,
                                       std::vector<std::byte>& buffer) {
  Runtime& runtime = handle.runtime();
  const cache::KvSequence& sequence = handle.sequence();
  buffer.resize(slots * runtime.layout().slot_bytes());
  const StepLoop::KvAccess access = runtime.steps().read_access();
  if (sequence.stored < index * runtime.layout().page_tokens + slots) return {};
  if (!runtime.lock().cache.windows().has(sequence.pages[index])) return {};
  access.backend().read_page(sequence.pages[index], slots, buffer);
  return buffer;
}

bool import_page(const SequenceHandle& handle, const ImportedPage& page, const std::stop_token& cancel) {
  Runtime& runtime = handle.runtime();
  cache::KvSequence& sequence = handle.sequence();
  const int first = page.index * runtime.layout().page_tokens;
  const int count = static_cast<int>(page.slots.size() / runtime.layout().slot_bytes());
  const std::optional<StepLoop::KvAccess> access = runtime.steps().write_access(cancel);
  if (!access) return false;
  if (sequence.stored >= first + count) return true;
  if (!reserve_for_import(handle, first, first + count, page.victims)) return false;
  try {
    access->backend().write_page(sequence.pages[page.index], count, page.slots);
  } catch (...) {
    runtime.lock().cache.end_writing(sequence);
    throw;
  }
  const auto locked = runtime.lock();
  if (page.reordered_from < first + count) sequence.reordered_from = page.reordered_from;
  locked.cache.commit(sequence, first + count, page.kind);
  locked.cache.end_writing(sequence);
  return true;
}

std::span<const std::byte> export_snapshot(const SequenceHandle& handle, int index,
                                           std::vector<std::byte>& buffer) {
  Runtime& runtime = handle.runtime();
  const cache::KvSequence& sequence = handle.sequence();
  buffer.resize(runtime.layout().state_bytes);
  const StepLoop::KvAccess access = runtime.steps().read_access();
  if (index >= sequence.stored / runtime.layout().page_tokens) return {};
  const cache::StateId snapshot = runtime.lock().cache.states().snapshot_of(sequence.pages[index]);
  if (snapshot == cache::kNoState) return {};
  access.backend().read_state(snapshot, buffer);
  return buffer;
}

void import_snapshot(const SequenceHandle& handle, int index, std::span<const std::byte> state,
                     const std::stop_token& cancel) {
  Runtime& runtime = handle.runtime();
  cache::KvSequence& sequence = handle.sequence();
  const int position = (index + 1) * runtime.layout().page_tokens;
  const std::optional<StepLoop::KvAccess> access = runtime.steps().write_access(cancel);
  if (!access || sequence.stored < position || !runtime.lock().cache.states().reserve(sequence)) return;
  access->backend().write_state(sequence.next_state, state);
  const auto locked = runtime.lock();
  locked.cache.states().commit(sequence, position, /*lasting=*/true);
  locked.cache.states().end_writing(sequence);
}

}  // namespace octavo::engine
