#include "backend/cpu/weight_cache.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "base/byte_reader.h"
#include "base/fail.h"
#include "base/os/atomic_file.h"
#include "base/os/file_status.h"
#include "base/os/memory.h"

namespace octavo::cpu {
namespace {

namespace fs = std::filesystem;

// Raise it with any change to the blocks, to how they are filled, or to the matrices' order.
constexpr std::uint32_t kWeightFileVersion = 1;
constexpr std::string_view kWeightSuffix = ".octavo-weights";
constexpr std::size_t kMaxPathBytes = 4096;
constexpr base::FileTime kSealedAt{1'000'000'000, 0};
constexpr auto kAbandonedAfter = std::chrono::hours(1);

struct Trailer {
  base::Digest key{};
  std::uint32_t source_bytes = 0;
  std::uint32_t version = kWeightFileVersion;
  std::array<char, 8> magic{'o', 'c', 't', 'a', 'v', 'o', '-', 'w'};

  bool operator==(const Trailer&) const = default;
};

void seal_as_used(const fs::path& path) { base::touch_with_modification_time(path, kSealedAt); }

// Whether the model that the file was packed from is gone, or the file is damaged. A file of another
// version is kept, because another release may be using it.
bool has_lost_its_model(const fs::path& path) {
  try {
    const base::MappedFile file(path);
    base::ByteReader reader(file.bytes(), "the weight cache");
    const auto trailer = reader.read_last<Trailer>();
    if (trailer.magic != Trailer().magic) return true;
    if (trailer.version != kWeightFileVersion) return false;
    if (trailer.source_bytes > kMaxPathBytes) return true;
    std::error_code error;
    return !fs::exists(base::as_text(reader.take_last(trailer.source_bytes)), error);
  } catch (const Error& error) {
    return error.kind() != ErrorKind::out_of_memory;
  }
}

}  // namespace

WeightCache::WeightCache(const Settings& settings, std::span<const fs::path> sources, std::size_t bytes,
                         bool is_portable)
    : settings_(settings), bytes_(bytes) {
  if (settings.weight_cache.empty() || sources.empty() || bytes < settings.min_cached_bytes ||
      bytes > settings.weight_cache_size)
    return;
  std::error_code error;
  source_ = fs::canonical(sources.back(), error);
  base::Hasher hasher;
  hasher.add(fmt::format("{} {} {} {}", kWeightFileVersion, source_, static_cast<int>(settings.weights),
                         is_portable));
  // The name stays the same when the model's files change, so that the stale file is replaced.
  const std::string name = base::to_hex(hasher.digest());
  for (const fs::path& source : sources) {
    const std::optional<base::FileStatus> status = base::file_status(source);
    if (error || !status) return;
    hasher.add(fmt::format("{} {} {}.{} {}.{};", status->inode, status->size, status->modified.seconds,
                           status->modified.nanoseconds, status->changed.seconds,
                           status->changed.nanoseconds));
  }
  key_ = hasher.digest();
  path_ = settings.weight_cache / fmt::format("{}{}", name, kWeightSuffix);
}

std::optional<base::MappedFile> WeightCache::open() const {
  const std::optional<base::FileStatus> status = base::file_status(path_);
  if (!status || status->modified.seconds != kSealedAt.seconds) return std::nullopt;
  try {
    base::MappedFile file(path_);
    if (file.bytes().size() != bytes_ + source_.size() + sizeof(Trailer)) return std::nullopt;
    const auto trailer = base::ByteReader(file.bytes(), "the weight cache").read_last<Trailer>();
    if (trailer != Trailer{key_, static_cast<std::uint32_t>(source_.size())}) return std::nullopt;
    file.populate();
    seal_as_used(path_);
    trim();
    return file;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

void WeightCache::save(std::span<const std::byte> weights) const {
  if (path_.empty()) return;
  try {
    fs::remove(path_);
    trim();
    if (fs::space(settings_.weight_cache).available / 2 < weights.size())
      fail(ErrorKind::io, "they would take {}, which is over half of the disk's free space",
           base::format_bytes(weights.size()));
    const std::array trailer{Trailer{key_, static_cast<std::uint32_t>(source_.size())}};
    base::AtomicFile file(path_);
    file.write(weights);
    file.write(std::as_bytes(std::span(source_)));
    file.write(std::as_bytes(std::span(trailer)));
    file.commit(base::AtomicFile::Durability::power);
    seal_as_used(path_);
  } catch (const std::runtime_error& error) {
    if (settings_.on_warning)
      settings_.on_warning(fmt::format(
          "the packed weights are not cached (weight_cache none turns that off): {}", error.what()));
  }
}

void WeightCache::trim() const {
  std::vector<std::tuple<base::FileTime, std::uint64_t, fs::path>> kept;  // Last use, size and path.
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(settings_.weight_cache)) {
    const fs::path& path = entry.path();
    const std::optional<base::FileStatus> status = base::file_status(path);
    if (path.filename().string().find(kWeightSuffix) == std::string::npos || !status) continue;
    if (path.extension() == base::kUnfinishedSuffix) {
      if (fs::last_write_time(path, ignored) + kAbandonedAfter < fs::file_time_type::clock::now())
        fs::remove(path, ignored);
    } else if (path.extension() == kWeightSuffix && path != path_) {
      if (has_lost_its_model(path) && fs::remove(path, ignored)) continue;
      kept.emplace_back(status->accessed, status->size, path);
      // Reading it must not count as a use.
      base::set_access_time(path, status->accessed);
    }
  }
  std::ranges::sort(kept, std::greater());
  std::uint64_t total = bytes_;
  for (const auto& [last_use, size, path] : kept) {
    total += size;
    if (total > settings_.weight_cache_size) fs::remove(path, ignored);
  }
}

}  // namespace octavo::cpu
