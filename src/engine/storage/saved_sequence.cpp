#include "engine/storage/saved_sequence.h"

#include <map>

#include "base/fail.h"
#include "base/os/mapped_file.h"
#include "cache/checksummed_file.h"
#include "cache/sequence_file.h"
#include "engine/storage/page_transfer.h"

namespace octavo::engine {
namespace {

using cache::PageKind;

cache::SequenceFileHeader make_header(const SequenceHandle& handle) {
  const cache::KvIdentity& identity = handle.runtime().identity();
  const cache::KvSequence& sequence = handle.sequence();
  const auto locked = handle.runtime().lock();
  // The KV after an evicted sliding window is left out, and is recomputed from the tokens.
  const int slots = locked.cache.windows().usable_slots(sequence, 0);
  const bool is_exact =
      slots == 0 || locked.cache.kind(sequence, locked.cache.pages_for(slots) - 1) == PageKind::exact;
  return {.model = identity.model,
          .numerics = identity.numerics_of(is_exact ? PageKind::exact : PageKind::sparse),
          .slot_bytes = identity.slot_bytes,
          .tokens = sequence.size(),
          .slots = slots,
          .reordered_from = sequence.reordered_from};
}

// By the index of their page. They are copied out at once, because the header counts them, and a step may
// evict one.
std::map<int, std::vector<std::byte>> export_snapshots(const SequenceHandle& handle, int slots) {
  const cache::KvSequence& sequence = handle.sequence();
  const std::vector<int> pages = handle.runtime().lock().cache.states().pages_worth_storing(
      sequence, std::min(slots, sequence.size() - 1));
  std::map<int, std::vector<std::byte>> states;
  for (const int index : pages) {
    if (export_snapshot(handle, index, states[index]).empty()) states.erase(index);
  }
  return states;
}

// A snapshot serves only at the end of a page, and the file's pages may have had another size.
void import_snapshots(const SequenceHandle& handle, std::span<const cache::StoredSnapshot> snapshots) {
  const backend::Layout& layout = handle.runtime().layout();
  for (const auto& [position, state] : snapshots) {
    if (position % layout.page_tokens == 0 && state.size() == layout.state_bytes)
      import_snapshot(handle, position / layout.page_tokens - 1, state);
  }
}

std::span<const std::byte> convert_from_f16(const backend::Backend& backend, std::span<const std::byte> slots,
                                            std::vector<std::byte>& buffer) {
  const std::size_t from = backend.f16_slot_bytes(), to = backend.layout().slot_bytes();
  buffer.resize(slots.size() / from * to);
  for (std::size_t slot = 0; slot < slots.size() / from; ++slot)
    backend.convert_f16_slot(&slots[slot * from], &buffer[slot * to]);
  return buffer;
}

}  // namespace

void save_sequence(const SequenceHandle& handle, const std::filesystem::path& path) {
  const ScopedFlag pinned(handle, &cache::KvSequence::pinned);
  cache::SequenceFileHeader header = make_header(handle);
  const std::map<int, std::vector<std::byte>> snapshots = export_snapshots(handle, header.slots);
  header.snapshots = static_cast<std::int32_t>(snapshots.size());
  const bool is_reordered = header.reordered_from < header.slots;
  const base::Digest weights =
      (is_reordered ? handle.runtime().weights_identity() : std::nullopt).value_or(base::Digest{});
  cache::ChecksummedWriter file(path);
  file.write(std::array{header});
  file.write(weights);
  file.write(handle.sequence().tokens);
  std::vector<std::byte> buffer;
  const int page_tokens = handle.runtime().layout().page_tokens;
  for (int first = 0; first < header.slots; first += page_tokens)
    file.write(export_page(handle, first / page_tokens, std::min(page_tokens, header.slots - first), buffer));
  for (const auto& [index, state] : snapshots) {
    file.write(
        std::array{cache::SnapshotHeader{static_cast<std::uint64_t>(index + 1) * page_tokens, state.size()}});
    file.write(state);
  }
  file.commit(base::AtomicFile::Durability::power);
}

void load_sequence(const SequenceHandle& handle, const std::filesystem::path& path) {
  Runtime& runtime = handle.runtime();
  const base::MappedFile mapping(path);
  cache::SequenceFile file = cache::parse_sequence_file(mapping.bytes(), path);
  const cache::SequenceFileHeader& header = file.header;
  const cache::KvIdentity& identity = runtime.identity();
  if (header.model != identity.model) {
    fail(ErrorKind::bad_file, "{} is not a sequence of this model; load it with the model that saved it",
         path.string());
  }
  runtime.check_tokens(file.tokens);
  runtime.check_length(file.tokens.size(), path.string());
  const bool is_reordered = header.reordered_from < header.slots;
  const bool is_sparse = header.numerics == identity.numerics_of(PageKind::sparse);
  const bool same_numerics = is_sparse || header.numerics == identity.numerics_of(PageKind::exact);
  const bool same_layout = header.slot_bytes == identity.slot_bytes;
  const bool is_f16 = header.slot_bytes > 0 && header.slot_bytes == runtime.backend().f16_slot_bytes();
  if (is_reordered && !same_layout && !is_f16) {
    fail(ErrorKind::bad_file,
         "{} was reordered, so it cannot be recomputed; load it with the kv type and head that saved it",
         path.string());
  }

  // Equal numerics imply equal weights.
  if (is_reordered && !same_numerics && file.weights && file.weights != runtime.weights_identity()) {
    fail(ErrorKind::bad_file,
         "{} was reordered, and has the KV of other weights; load it with the model's files that saved it",
         path.string());
  }

  const ScopedFlag pinned(handle, &cache::KvSequence::pinned);
  handle.sequence().tokens = std::move(file.tokens);
  if (!is_reordered && !(same_numerics && same_layout)) return;  // The KV is recomputed when it is needed.

  // KV with other numerics counts as reordered from its start, so that it never serves another request.
  ImportedPage page{.kind = is_sparse ? PageKind::sparse : PageKind::exact,
                    .reordered_from = same_numerics ? header.reordered_from : 0,
                    .victims = is_reordered ? Scheduler::Victims::all_jobs : Scheduler::Victims::idle_only};
  std::vector<std::byte> converted;
  for (std::span<const std::byte> rest = file.slots; !rest.empty(); ++page.index) {
    const std::span stored =
        rest.first(std::min(runtime.layout().page_tokens * header.slot_bytes, rest.size()));
    rest = rest.subspan(stored.size());
    page.slots = same_layout ? stored : convert_from_f16(runtime.backend(), stored, converted);
    if (!import_page(handle, page)) {
      if (is_reordered) runtime.lock().scheduler.refuse_for_lack_of_pages(header.slots);
      return;
    }
    mapping.evict(stored);
  }
  import_snapshots(handle, file.snapshots);
}

}  // namespace octavo::engine
