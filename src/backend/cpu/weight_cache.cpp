#include "backend/cpu/weight_cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <climits>
#include <cstring>
#include <fstream>

#include "base/fail.h"
#include "base/os/atomic_file.h"
#include "base/os/memory.h"

namespace octavo::cpu {
namespace {

namespace fs = std::filesystem;

// Raise it with any change to the blocks, to how they are filled, or to the matrices' order.
constexpr std::uint32_t kWeightFileVersion = 1;
constexpr std::string_view kWeightSuffix = ".octavo-weights";
constexpr timespec kSealedAt{1'000'000'000, 0};
constexpr auto kAbandonedAfter = std::chrono::hours(1);

struct Trailer {
  base::Digest key{};
  std::uint32_t source_bytes = 0;
  std::uint32_t version = kWeightFileVersion;
  std::array<char, 8> magic{'o', 'c', 't', 'a', 'v', 'o', '-', 'w'};

  bool operator==(const Trailer&) const = default;
};

void seal_as_used(const fs::path& path) {
  const std::array<timespec, 2> times{timespec{0, UTIME_NOW}, kSealedAt};
  ::utimensat(AT_FDCWD, path.c_str(), times.data(), 0);
}

// Also if the file cannot be made sense of, unless another release wrote it.
bool has_lost_its_model(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  Trailer trailer;
  file.seekg(-std::streamoff{sizeof(Trailer)}, std::ios::end)
      .read(reinterpret_cast<char*>(&trailer), sizeof(Trailer));
  if (!file || trailer.magic != Trailer().magic || trailer.source_bytes > PATH_MAX) return true;
  if (trailer.version != kWeightFileVersion) return false;
  std::string source(trailer.source_bytes, '\0');
  file.seekg(-std::streamoff{sizeof(Trailer)} - std::ssize(source), std::ios::end)
      .read(source.data(), std::ssize(source));
  std::error_code error;
  return !fs::exists(source, error);
}

}  // namespace

WeightCache::WeightCache(const Settings& settings, std::span<const fs::path> sources, std::size_t bytes,
                         bool is_portable)
    : settings_(settings), bytes_(bytes) {
  if (settings.weight_cache.empty() || sources.empty() || bytes < settings.least_cached_bytes ||
      bytes > settings.weight_cache_size)
    return;
  std::error_code error;
  source_ = fs::canonical(sources.back(), error);
  base::Hasher hasher;
  hasher.add(fmt::format("{} {} {} {}", kWeightFileVersion, source_, static_cast<int>(settings.weights),
                         is_portable));
  const std::string name =
      base::to_hex(hasher.digest());  // the same when the model changes, so its file is replaced
  for (const fs::path& source : sources) {
    struct stat status {};
    if (error || ::stat(source.c_str(), &status) != 0) return;
    hasher.add(fmt::format("{} {} {}.{} {}.{};", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                           status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec));
  }
  key_ = hasher.digest();
  path_ = settings.weight_cache / fmt::format("{}{}", name, kWeightSuffix);
}

std::optional<base::MappedFile> WeightCache::open() const {
  struct stat status {};
  if (path_.empty() || ::stat(path_.c_str(), &status) != 0 || status.st_mtim.tv_sec != kSealedAt.tv_sec)
    return std::nullopt;
  try {
    base::MappedFile file(path_);
    if (file.bytes().size() != bytes_ + source_.size() + sizeof(Trailer)) return std::nullopt;
    Trailer trailer;
    std::memcpy(&trailer, file.bytes().last(sizeof(Trailer)).data(), sizeof(Trailer));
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
  std::vector<std::tuple<std::time_t, long, std::uint64_t, fs::path>> kept;  // by last use
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(settings_.weight_cache)) {
    const fs::path& path = entry.path();
    struct stat status {};
    if (path.filename().string().find(kWeightSuffix) == std::string::npos ||
        ::stat(path.c_str(), &status) != 0)
      continue;
    if (path.extension() == base::kUnfinishedSuffix) {
      if (fs::last_write_time(path, ignored) + kAbandonedAfter < fs::file_time_type::clock::now())
        fs::remove(path, ignored);
    } else if (path.extension() == kWeightSuffix && path != path_) {
      if (has_lost_its_model(path) && fs::remove(path, ignored)) continue;
      kept.emplace_back(status.st_atim.tv_sec, status.st_atim.tv_nsec, status.st_size, path);
      // Reading it must not count as a use.
      const std::array<timespec, 2> times{status.st_atim, timespec{0, UTIME_OMIT}};
      ::utimensat(AT_FDCWD, path.c_str(), times.data(), 0);
    }
  }
  std::ranges::sort(kept, std::greater());
  std::uint64_t total = bytes_;
  for (const auto& [seconds, nanoseconds, size, path] : kept) {
    total += size;
    if (total > settings_.weight_cache_size) fs::remove(path, ignored);
  }
}

}  // namespace octavo::cpu
