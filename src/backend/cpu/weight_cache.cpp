#include "backend/cpu/weight_cache.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "backend/cpu/instruction_set.h"
#include "base/byte_reader.h"
#include "base/fail.h"
#include "base/os/atomic_file.h"
#include "base/os/file_status.h"
#include "base/os/memory.h"

namespace octavo::cpu {
namespace {

namespace fs = std::filesystem;

// Raise it with any change to the blocks, to how they are filled or calibrated, or to the matrices' order.
constexpr std::uint32_t kWeightFileVersion = 3;
constexpr std::string_view kWeightSuffix = ".octavo-weights";
constexpr std::size_t kPartBytes = std::size_t{8}
                                   << 20U;  // The checksum is a digest of the digests of such parts.
constexpr std::size_t kMaxPathBytes = 4096;
constexpr auto kAbandonedAfter = std::chrono::hours(1);

struct Trailer {
  base::Digest checksum{};
  base::Digest key{};
  std::uint32_t source_bytes = 0;
  std::uint32_t version = kWeightFileVersion;
  std::array<char, 8> magic{'o', 'c', 't', 'a', 'v', 'o', '-', 'w'};

  bool operator==(const Trailer&) const = default;
};

// Every start pays for this, so all the threads share it.
base::Digest checksum_of(std::span<const std::byte> weights, base::ThreadPool& pool) {
  std::vector<base::Digest> parts((weights.size() + kPartBytes - 1) / kPartBytes);
  pool.run(static_cast<int>(parts.size()), [&](int part, int) {
    const std::span<const std::byte> rest = weights.subspan(part * kPartBytes);
    parts[part] = base::digest_of(rest.first(std::min(rest.size(), kPartBytes)));
  });
  return base::Hasher().add(parts).digest();
}

// The model's file that these weights were packed from, or nothing if they are of another version. Throws if
// the file is damaged.
std::optional<fs::path> source_of(const fs::path& path) {
  const base::MappedFile file(path);
  base::ByteReader reader(file.bytes(), "the weight cache");
  const auto trailer = reader.read_last<Trailer>();
  if (trailer.magic == Trailer().magic && trailer.version != kWeightFileVersion) return std::nullopt;
  if (trailer.magic != Trailer().magic || trailer.source_bytes > kMaxPathBytes)
    fail(ErrorKind::bad_file, "the packed weights are damaged");
  return base::as_text(reader.take_last(trailer.source_bytes));
}

// Whether the model that the file was packed from is gone, or the file is damaged. A file of another
// version is kept, because another release may be using it.
bool has_lost_its_model(const fs::path& path) {
  try {
    const std::optional<fs::path> source = source_of(path);
    std::error_code error;
    return source && !fs::exists(*source, error);
  } catch (const Error& error) {
    return error.kind() != ErrorKind::out_of_memory;
  }
}

}  // namespace

std::vector<PackedWeights> list_packed_weights(const fs::path& folder) {
  std::vector<PackedWeights> all;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    PackedWeights packed{.file = entry.path(), .bytes = entry.file_size(error)};
    if (error || packed.file.extension() != kWeightSuffix) continue;
    try {
      packed.source = source_of(packed.file).value_or("");
    } catch (const Error&) {
      packed.source.clear();  // A damaged file takes room too.
    }
    all.push_back(std::move(packed));
  }
  std::ranges::sort(all, {}, &PackedWeights::source);
  return all;
}

WeightCache::WeightCache(const Settings& settings, const model::Model& model, std::size_t bytes,
                         const Kernels& kernels, std::string_view contents)
    : settings_(settings), bytes_(bytes) {
  const std::span<const fs::path> sources = model.files;
  if (settings.weight_cache.empty() || sources.empty() || bytes < settings.min_cached_bytes ||
      bytes > settings.weight_cache_size)
    return;
  std::error_code error;
  source_ = fs::canonical(sources.back(), error).string();
  base::Hasher hasher;
  hasher.add(contents);
  hasher.add(fmt::format("{} {} {} {} {}", kWeightFileVersion, source_, static_cast<int>(settings.weights),
                         rounds_twice(kernels), model.spec.is_head(model::HeadKind::mtp)));
  // The name stays the same when the model's files change, so that the stale file is replaced.
  const std::string name = base::to_hex(hasher.digest());
  const std::optional<std::string> versions = base::file_versions(sources);
  if (error || !versions) return;
  key_ = hasher.add(*versions).digest();
  path_ = settings.weight_cache / fmt::format("{}{}", name, kWeightSuffix);
}

std::optional<base::MappedFile> WeightCache::open(base::ThreadPool& pool) const {
  if (path_.empty()) return std::nullopt;
  try {
    base::MappedFile file(path_);
    if (file.bytes().size() != bytes_ + source_.size() + sizeof(Trailer)) return std::nullopt;
    const auto trailer = base::ByteReader(file.bytes(), "the weight cache").read_last<Trailer>();
    if (trailer != Trailer{trailer.checksum, key_, static_cast<std::uint32_t>(source_.size())})
      return std::nullopt;
    if (bytes_ <= settings_.memory_bytes) file.populate();
    if (checksum_of(file.bytes().first(bytes_), pool) != trailer.checksum) return std::nullopt;
    base::set_last_use(path_);
    trim();
    return file;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

void WeightCache::save(std::span<const std::byte> weights, base::ThreadPool& pool) const {
  if (path_.empty()) return;
  try {
    fs::remove(path_);
    trim();
    if (fs::space(settings_.weight_cache).available / 2 < weights.size())
      fail(ErrorKind::io, "they would take {}, which is over half of the disk's free space",
           base::format_bytes(weights.size()));
    base::AtomicFile file(path_);
    file.write(weights);
    finish_file(file, checksum_of(weights, pool));
  } catch (const std::runtime_error& error) {
    if (settings_.on_warning)
      settings_.on_warning(fmt::format(
          "the packed weights are not cached (weight_cache none turns that off): {}", error.what()));
  }
}

base::MappedFile WeightCache::save_while_packing(base::LazyMemory& memory,
                                                 const std::function<std::size_t()>& pack_more) const {
  if (path_.empty()) {
    fail(ErrorKind::out_of_memory,
         "the weights take {}, and this machine has {}; use weights q4 or a smaller model, or to run them "
         "slowly from the "
         "disk, a weight_cache with a weight_cache_size that holds them",
         base::format_bytes(bytes_), base::format_bytes(settings_.memory_bytes));
  }
  fs::remove(path_);
  trim();
  base::AtomicFile file(path_);
  std::vector<base::Digest> parts;
  for (std::size_t written = 0, finished = 0; written < bytes_; written += kPartBytes) {
    const std::span<const std::byte> part(memory.data() + written, std::min(kPartBytes, bytes_ - written));
    while (finished < written + part.size()) finished = pack_more();
    parts.push_back(base::digest_of(part));
    file.write(part);
    memory.discard(written, base::LazyMemory::in_whole_pages(part.size()));
  }
  finish_file(file, base::Hasher().add(parts).digest());
  return base::MappedFile(path_);
}

void WeightCache::finish_file(base::AtomicFile& file, const base::Digest& checksum) const {
  const std::array trailer{Trailer{checksum, key_, static_cast<std::uint32_t>(source_.size())}};
  file.write(std::as_bytes(std::span(source_)));
  file.write(std::as_bytes(std::span(trailer)));
  file.commit(base::AtomicFile::Durability::power);
}

void WeightCache::trim() const {
  std::vector<std::tuple<base::FileTime, std::uint64_t, fs::path>> kept;  // Last use, size and path.
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(settings_.weight_cache)) {
    const fs::path& path = entry.path();
    const base::FileTime last_use = base::last_use(path);
    std::error_code gone;
    const std::uint64_t size = fs::file_size(path, gone);
    if (path.filename().string().find(kWeightSuffix) == std::string::npos || gone) continue;
    if (path.extension() == base::kUnfinishedSuffix) {
      if (last_use + kAbandonedAfter < std::chrono::system_clock::now()) fs::remove(path, ignored);
    } else if (path.extension() == kWeightSuffix && path != path_) {
      if (has_lost_its_model(path) && fs::remove(path, ignored)) continue;
      kept.emplace_back(last_use, size, path);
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
