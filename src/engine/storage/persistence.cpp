#include "engine/storage/persistence.h"

#include "base/fail.h"
#include "base/os/mapped_file.h"

namespace octavo::engine {
namespace {

// Empty if the track no longer has those slots.
std::span<const std::byte> export_page(const Lease& lease, int page, int slots,
                                       std::vector<std::byte>& buffer) {
  Runtime& runtime = *lease.runtime();
  buffer.resize(slots * runtime.identity().slot_bytes);
  const auto locked = runtime.lock();
  if (lease.track().stored < page * runtime.layout().page_tokens + slots) return {};
  if (!locked.cache.windows().has(lease.track().pages[page])) return {};
  locked.backend.read_page(lease.track().pages[page], slots, buffer);
  return buffer;
}

// Puts `slots` in place of the track's slots from the start of `page` on. False if it gets no page, or has
// meanwhile lost the earlier ones. `may_preempt` lets it take the pages of running jobs.
bool import_page(const Lease& lease, int page, std::span<const std::byte> slots, cache::PageKind kind,
                 int altered_from, bool may_preempt) {
  Runtime& runtime = *lease.runtime();
  cache::Track& track = lease.track();
  const int first = page * runtime.layout().page_tokens;
  const int count = static_cast<int>(slots.size() / runtime.identity().slot_bytes);
  const auto locked = runtime.lock();
  if (track.stored >= first + count) return true;
  if (track.stored < first) return false;
  locked.cache.truncate(track, first);
  if (locked.cache.windows().intact(track, first) < first) return false;
  const std::size_t first_victim = may_preempt ? 0 : std::numeric_limits<std::size_t>::max();
  if (!locked.scheduler.make_room(track, first_victim, false, [&] {
        return locked.scheduler.reserve(track, first + count, first, first + count);
      })) {
    return false;
  }
  try {
    locked.backend.write_page(track.pages[page], count, slots);
  } catch (...) {
    locked.cache.end_writing(track);
    throw;
  }
  if (altered_from < first + count) track.altered_from = altered_from;
  locked.cache.commit(track, first + count, kind);
  locked.cache.end_writing(track);
  return true;
}

// False unless the whole page is found.
bool read_disk_page(const Lease& lease, int page, std::vector<std::byte>& buffer) {
  const Runtime& runtime = *lease.runtime();
  const cache::Track& track = lease.track();
  for (const cache::PageKind kind :
       {cache::PageKind::sparse, cache::PageKind::after_sparse, cache::PageKind::exact}) {
    if (!cache::may_serve(kind, (page + 1) * runtime.layout().page_tokens, track.sparse_end)) continue;
    const std::span<const std::byte> slots =
        runtime.disk()->salted(track.salt).read(track.tokens, page, kind, buffer);
    if (slots.empty()) continue;
    if (!import_page(lease, page, slots, kind, cache::kNeverAltered, false)) return false;
    if (slots.size() == runtime.layout().page_bytes()) return true;
  }
  return false;
}

}  // namespace

void read_disk_cache(const Lease& lease) {
  Runtime& runtime = *lease.runtime();
  if (runtime.disk() == nullptr) return;
  const cache::Track& track = lease.track();
  int page = 0;
  {
    const auto locked = runtime.lock();
    locked.cache.reuse_prefix(lease.track());
    // For one token, looking costs more than computing.
    if (track.is_altered() || track.size() - track.stored <= 1) return;
    page = track.stored / locked.cache.page_tokens();
  }
  std::vector<std::byte> buffer;
  while (page * runtime.layout().page_tokens < track.size() && read_disk_page(lease, page, buffer)) ++page;
}

void write_disk_cache(const Lease& lease, int tokens) {
  Runtime& runtime = *lease.runtime();
  if (runtime.disk() == nullptr) return;
  try {
    std::vector<cache::PageKind> kinds;
    {
      const auto locked = runtime.lock();
      locked.cache.reuse_prefix(lease.track());  // it may have been preempted since its job ended
      tokens = std::min(tokens, lease.track().faithful());
      for (int page = 0; page < locked.cache.pages_for(tokens); ++page)
        kinds.push_back(locked.cache.kind(lease.track(), page));
    }
    std::vector<std::byte> buffer;
    runtime.disk()
        ->salted(lease.track().salt)
        .write(std::span(lease.track().tokens).first(tokens), kinds,
               [&](int page, int slots) { return export_page(lease, page, slots, buffer); });
  } catch (const std::exception& error) {
    runtime.warn(fmt::format("the disk cache is not updated: {}", error.what()));
  }
}

void save_track(const Lease& lease, const std::filesystem::path& path) {
  Runtime& runtime = *lease.runtime();
  const Flagged pin(lease, lease.tenant()->pinned);
  const cache::Track& track = lease.track();
  int slots = 0;
  bool is_exact = true;
  {
    const auto locked = runtime.lock();
    slots = locked.cache.windows().intact(track, 0);  // the tokens rebuild the rest
    is_exact =
        slots == 0 || locked.cache.kind(track, locked.cache.pages_for(slots) - 1) == cache::PageKind::exact;
  }
  cache::SlotFileHeader header =
      runtime.identity(is_exact ? cache::PageKind::exact : cache::PageKind::sparse);
  header.tokens = track.size();
  header.end_slot = slots;
  header.altered_from = track.altered_from;

  cache::SlotFileWriter file(path, header, track.tokens);
  std::vector<std::byte> buffer;
  const int page_tokens = runtime.layout().page_tokens;
  for (int first = 0; first < slots; first += page_tokens) {
    file.write(export_page(lease, first / page_tokens, std::min(page_tokens, slots - first), buffer));
  }
  file.commit(base::AtomicFile::Durability::power);
}

void load_track(const Lease& lease, const std::filesystem::path& path) {
  Runtime& runtime = *lease.runtime();
  const base::MappedFile mapping(path);
  cache::SlotFile file = cache::parse_slot_file(mapping.bytes(), path);
  const cache::SlotFileHeader& own = runtime.identity();
  if (file.header.model != own.model || file.header.first_slot != 0) {
    fail(ErrorKind::bad_file, "{} is not a sequence of this model; load it with the model that saved it",
         path.string());
  }
  runtime.check_tokens(file.tokens);
  runtime.check_length(file.tokens.size(), path.string());
  const bool altered = file.header.altered_from < file.header.end_slot;
  const bool is_sparse = file.header.numerics == runtime.identity(cache::PageKind::sparse).numerics;
  const bool same_numerics = is_sparse || file.header.numerics == own.numerics;
  if (altered && file.header.slot_bytes != own.slot_bytes) {
    fail(ErrorKind::bad_file,
         "{} was reordered, so it cannot be recomputed; load it with the kv type and head that saved it",
         path.string());
  }

  const Flagged pin(lease, lease.tenant()->pinned);
  lease.track().tokens = std::move(file.tokens);
  if (!altered && (!same_numerics || file.header.slot_bytes != own.slot_bytes))
    return;  // the tokens rebuild it
  const std::size_t page_bytes = runtime.layout().page_bytes();
  for (int page = 0; page * page_bytes < file.slots.size(); ++page) {
    const auto rest = file.slots.subspan(page * page_bytes);
    const auto slots = rest.first(std::min(page_bytes, rest.size()));
    // Slots with other numerics must never serve another request.
    if (!import_page(lease, page, slots, is_sparse ? cache::PageKind::sparse : cache::PageKind::exact,
                     same_numerics ? file.header.altered_from : 0, altered)) {
      if (altered) runtime.lock().scheduler.refuse_for_lack_of_pages(file.header.end_slot);
      return;
    }
    mapping.evict(slots);
  }
}

}  // namespace octavo::engine
