#include "engine/persistence.h"

#include "base/fail.h"
#include "base/mapped_file.h"

namespace octavo::engine {
namespace {

// Empty if the track no longer has those slots.
std::span<const std::byte> export_page(const Lease& lease, int page, int slots,
                                       std::vector<std::byte>& buffer) {
  Runtime& runtime = *lease.runtime();
  buffer.resize(slots * runtime.identity().slot_bytes);
  const auto locked = runtime.lock();
  if (lease.track().stored < page * runtime.group().page_tokens + slots) return {};
  locked.backend.read_page(0, lease.track().pages[page], slots, buffer);
  return buffer;
}

// Puts `slots` in place of the track's slots from the start of `page` on. False if it gets no page, or has
// meanwhile lost the earlier ones. `may_preempt` lets it take the pages of running jobs.
bool import_page(const Lease& lease, int page, std::span<const std::byte> slots, int altered_from,
                 bool may_preempt) {
  Runtime& runtime = *lease.runtime();
  kv::Track& track = lease.track();
  const int first = page * runtime.group().page_tokens;
  const int count = static_cast<int>(slots.size() / runtime.identity().slot_bytes);
  const auto locked = runtime.lock();
  if (track.stored >= first + count) return true;
  if (track.stored < first) return false;
  locked.cache.truncate(track, first);
  const std::size_t first_victim = may_preempt ? 0 : std::numeric_limits<std::size_t>::max();
  if (!locked.scheduler.make_room(track, first_victim, false,
                                  [&] { return locked.cache.reserve(track, first + count); })) {
    return false;
  }
  try {
    locked.backend.write_page(0, track.pages[page], count, slots);
  } catch (...) {
    locked.cache.end_writing(track);
    throw;
  }
  if (altered_from < first + count) track.altered_from = altered_from;
  locked.cache.commit(track, first + count);
  locked.cache.end_writing(track);
  return true;
}

}  // namespace

void read_disk_cache(const Lease& lease) {
  Runtime& runtime = *lease.runtime();
  if (runtime.disk() == nullptr) return;
  const kv::Track& track = lease.track();
  int page = 0;
  {
    const auto locked = runtime.lock();
    locked.cache.reuse_prefix(lease.track());
    // For one token, looking costs more than computing.
    if (track.is_altered() || track.size() - track.stored <= 1) return;
    page = track.stored / locked.cache.page_tokens();
  }
  std::vector<std::byte> buffer;
  for (; page * runtime.group().page_tokens < track.size(); ++page) {
    const std::span<const std::byte> slots = runtime.disk()->read(track.tokens, page, buffer);
    if (slots.empty() || !import_page(lease, page, slots, kv::kNeverAltered, false)) return;
    if (slots.size() < runtime.group().page_bytes) return;
  }
}

void write_disk_cache(const Lease& lease, int tokens) {
  Runtime& runtime = *lease.runtime();
  if (runtime.disk() == nullptr) return;
  {
    const auto locked = runtime.lock();
    locked.cache.reuse_prefix(lease.track());  // it may have been preempted since its job ended
    tokens = std::min(tokens, lease.track().faithful());
  }
  std::vector<std::byte> buffer;
  try {
    runtime.disk()->write(std::span(lease.track().tokens).first(tokens),
                          [&](int page, int slots) { return export_page(lease, page, slots, buffer); });
  } catch (const std::exception& error) {
    runtime.warn(fmt::format("the disk cache is not updated: {}", error.what()));
  }
}

void save_track(const Lease& lease, const std::filesystem::path& path) {
  Runtime& runtime = *lease.runtime();
  const Pin pin(lease);
  const kv::Track& track = lease.track();
  kv::SlotFileHeader header = runtime.identity();
  header.tokens = track.size();
  header.end_slot = track.stored;
  header.altered_from = track.altered_from;

  kv::SlotFileWriter file(path, header, track.tokens);
  std::vector<std::byte> buffer;
  const int page_tokens = runtime.group().page_tokens;
  for (int first = 0; first < track.stored; first += page_tokens) {
    file.write(export_page(lease, first / page_tokens, std::min(page_tokens, track.stored - first), buffer));
  }
  file.commit(base::AtomicFile::Durability::power);
}

void load_track(const Lease& lease, const std::filesystem::path& path) {
  Runtime& runtime = *lease.runtime();
  const base::MappedFile mapping(path);
  kv::SlotFile file = kv::parse_slot_file(mapping.bytes(), path);
  const kv::SlotFileHeader& own = runtime.identity();
  if (file.header.model != own.model || file.header.first_slot != 0) {
    fail(ErrorKind::bad_file, "{} is not a sequence of this model; load it with the model that saved it",
         path.string());
  }
  runtime.check_tokens(file.tokens);
  runtime.check_length(file.tokens.size(), path.string());
  const bool altered = file.header.altered_from < file.header.end_slot;
  const bool same_numerics = file.header.numerics == own.numerics;
  if (altered && file.header.slot_bytes != own.slot_bytes) {
    fail(ErrorKind::bad_file,
         "{} was reordered, so it cannot be recomputed; load it with the kv type and head that saved it",
         path.string());
  }

  const Pin pin(lease);
  lease.track().tokens = std::move(file.tokens);
  if (!altered && (!same_numerics || file.header.slot_bytes != own.slot_bytes))
    return;  // the tokens rebuild it
  const std::size_t page_bytes = runtime.group().page_bytes;
  for (int page = 0; page * page_bytes < file.slots.size(); ++page) {
    const auto rest = file.slots.subspan(page * page_bytes);
    const auto slots = rest.first(std::min(page_bytes, rest.size()));
    // Slots with other numerics must never serve another request.
    if (!import_page(lease, page, slots, same_numerics ? file.header.altered_from : 0, altered)) {
      if (altered) runtime.lock().scheduler.refuse_for_lack_of_pages(file.header.end_slot);
      return;
    }
    mapping.evict(slots);
  }
}

}  // namespace octavo::engine
