#include "cache/disk_store.h"

#include <dirent.h>

#include <algorithm>
#include <fstream>

#include "base/fail.h"

namespace octavo::cache {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPageSuffix = ".octavo-page";

// Calls visit(path) for our own files, finished or not, and never for anything else in the folder.
// libstdc++'s directory_iterator would end the process if memory ran out.
template <class Visit>
void for_each_page_file(const fs::path& folder, std::string_view prefix, const Visit& visit) {
  const auto close = [](DIR* open) { ::closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> listing(::opendir(folder.c_str()), close);
  while (const dirent* entry = listing ? ::readdir(listing.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    const bool unfinished = name.ends_with(base::kUnfinishedSuffix) && name.find(kPageSuffix) != name.npos;
    if (name.starts_with(prefix) && (unfinished || name.ends_with(kPageSuffix))) visit(folder / name);
  }
}

}  // namespace

DiskStore::DiskStore(fs::path folder, std::uint64_t limit_bytes, const Identities& identities,
                     int page_tokens)
    : folder_(std::move(folder)),
      limit_bytes_(limit_bytes),
      identities_(identities),
      page_tokens_(page_tokens) {
  std::error_code error;
  if (fs::create_directories(folder_, error)) fs::permissions(folder_, fs::perms::owner_all, error);
  if (!fs::is_directory(folder_)) {
    fail(ErrorKind::io, "cannot make the disk cache {}: {}; choose another folder", folder_.string(),
         error.message());
  }
}

DiskStore DiskStore::salted(const Salt& salt) const {
  DiskStore store = *this;
  for (SlotFileHeader& header : store.identities_) {
    if (salt != Salt{}) header.numerics = base::Hasher().add(header.numerics).add(salt).digest();
  }
  return store;
}

std::string DiskStore::stem(std::span<const Token> earlier, PageKind kind) const {
  return base::to_hex(
      base::Hasher().add(identity(kind).numerics).add(std::array{page_tokens_}).add(earlier).digest());
}

fs::path DiskStore::file_for(const std::string& stem, std::span<const Token> own) const {
  return folder_ / fmt::format("{}-{:016x}{}", stem, base::Hasher().add(own).digest()[0], kPageSuffix);
}

std::span<const std::byte> DiskStore::read_file(const fs::path& path, std::span<const Token> tokens,
                                                int first, const SlotFileHeader& own,
                                                std::vector<std::byte>& buffer) const {
  std::ifstream stream(path, std::ios::binary);
  if (!stream) return {};
  buffer.resize(sizeof(SlotFileHeader) + (first + page_tokens_) * sizeof(Token) +
                page_tokens_ * own.slot_bytes + sizeof(base::Digest) + 1);
  stream.read(reinterpret_cast<char*>(buffer.data()), std::ssize(buffer));
  try {
    const SlotFile file = parse_slot_file(std::span(buffer).first(stream.gcount()), path);
    const auto common = std::ranges::mismatch(tokens, file.tokens).in1 - tokens.begin();
    if (file.header.numerics == own.numerics && file.header.slot_bytes == own.slot_bytes &&
        file.header.first_slot == first && file.header.end_slot == file.header.tokens && common >= first) {
      return file.slots.first((common - first) * own.slot_bytes);
    }
  } catch (const Error&) {
    // A damaged file goes the same way as a misplaced one.
  }
  std::error_code ignored;
  fs::remove(path, ignored);
  return {};
}

std::span<const std::byte> DiskStore::read(std::span<const Token> tokens, int page, PageKind kind,
                                           std::vector<std::byte>& buffer) const {
  const int first = page * page_tokens_;
  tokens = tokens.first(std::min<std::size_t>(tokens.size(), first + page_tokens_));
  const std::string prefix = stem(tokens.first(first), kind);
  const auto exact =
      read_file(file_for(prefix, tokens.subspan(first)), tokens, first, identity(kind), buffer);
  if (!exact.empty()) return exact;

  // Where the text parts from what was stored, only the tokens of the page's siblings are read.
  fs::path closest;
  std::ptrdiff_t most = 0;
  std::vector<Token> own(page_tokens_);
  for_each_page_file(folder_, prefix, [&](const fs::path& path) {
    if (path.extension() != kPageSuffix) return;
    std::ifstream stream(path, std::ios::binary);
    SlotFileHeader header;
    stream.read(reinterpret_cast<char*>(&header), sizeof(header));
    stream.ignore(static_cast<std::streamsize>(first * sizeof(Token)));
    own.resize(std::clamp(header.tokens, first, first + page_tokens_) - first);
    stream.read(reinterpret_cast<char*>(own.data()),
                static_cast<std::streamsize>(own.size() * sizeof(Token)));
    const auto common = std::ranges::mismatch(own, tokens.subspan(first)).in1 - own.begin();
    if (std::error_code ignored; !stream || path != file_for(prefix, own)) {
      fs::remove(path, ignored);
    } else if (common > most) {
      most = common;
      closest = path;
    }
  });
  return most > 0 ? read_file(closest, tokens, first, identity(kind), buffer) : exact;
}

void DiskStore::write(std::span<const Token> tokens, std::span<const PageKind> kinds,
                      const PageSource& source) const {
  const auto now = fs::file_time_type::clock::now();
  const auto fitting = static_cast<std::ptrdiff_t>(limit_bytes_ / identities_[0].slot_bytes);
  std::error_code ignored;
  for (int page = 0, first = 0; first < std::min(std::ssize(tokens), fitting);
       ++page, first += page_tokens_) {
    const int count = std::min(page_tokens_, static_cast<int>(tokens.size()) - first);
    const std::string prefix = stem(tokens.first(first), kinds[page]);
    const fs::path path = file_for(prefix, tokens.subspan(first, count));
    if (!fs::exists(path, ignored)) {
      const std::span<const std::byte> slots = source(page, count);
      if (slots.empty()) break;
      SlotFileHeader header = identity(kinds[page]);
      header.first_slot = first;
      header.tokens = header.end_slot = first + count;
      SlotFileWriter file(path, header, tokens.first(first + count));
      file.write(slots);
      file.commit(base::AtomicFile::Durability::process);
      for (int fewer = 1; fewer < count; ++fewer)
        fs::remove(file_for(prefix, tokens.subspan(first, fewer)), ignored);
    }
    // A page is useless without those before it, so it counts as a little older.
    fs::last_write_time(path, now - std::chrono::microseconds(page), ignored);
  }
  trim();
}

void DiskStore::trim() const {
  struct Entry {
    fs::file_time_type used;
    std::uintmax_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for_each_page_file(folder_, "", [&](const fs::path& path) {
    Entry entry{fs::last_write_time(path, error), fs::file_size(path, error), path};
    if (!error) entries.push_back(std::move(entry));
  });
  std::ranges::sort(entries, std::greater(), &Entry::used);
  std::uintmax_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if (total > limit_bytes_) fs::remove(entry.path, error);
  }
}

}  // namespace octavo::cache
