#include "cache/disk_store.h"

#include <algorithm>
#include <fstream>
#include <utility>

#include "base/fail.h"
#include "base/os/file_status.h"
#include "base/os/folder.h"

namespace octavo::cache {
namespace {

namespace fs = std::filesystem;

constexpr std::array<Token, 1> kSnapshotToken{-1};

// Reads at most `limit` bytes. It gives nothing if the file cannot be read, which may be a passing failure
// such as too many open files, and so is no reason to delete it.
std::optional<std::span<const std::byte>> read_start(const fs::path& path, std::size_t limit,
                                                     std::vector<std::byte>& buffer) {
  std::ifstream stream(path, std::ios::binary);
  if (!stream) return std::nullopt;
  buffer.resize(limit);
  stream.read(reinterpret_cast<char*>(buffer.data()), std::ssize(buffer));
  if (stream.bad()) return std::nullopt;
  return std::span(buffer).first(stream.gcount());
}

void remove_file(const fs::path& path) {
  std::error_code ignored;
  fs::remove(path, ignored);
}

std::size_t common_prefix(std::span<const Token> a, std::span<const Token> b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

}  // namespace

DiskStore::DiskStore(fs::path folder, std::uint64_t limit_bytes, const KvIdentity& identity, int page_tokens)
    : folder_(std::move(folder)),
      quota_(folder_, limit_bytes),
      identity_(identity),
      page_tokens_(page_tokens) {
  std::error_code error;
  if (fs::create_directories(folder_, error)) fs::permissions(folder_, fs::perms::owner_all, error);
  if (!fs::is_directory(folder_)) {
    fail(ErrorKind::io, "cannot make the disk cache {}: {}; choose another folder", folder_.string(),
         error.message());
  }
}

std::span<const Token> DiskStore::tokens_of_page(const Prompt& prompt, int index) const {
  const std::span<const Token> rest = prompt.tokens.subspan(static_cast<std::size_t>(index) * page_tokens_);
  return rest.first(std::min<std::size_t>(rest.size(), page_tokens_));
}

// `prefix` has hashed the tokens before page `index`.
ParentDigest DiskStore::parent_digest(const base::Sha256& prefix, const Prompt& prompt, int index,
                                      PageKind kind) const {
  return base::Sha256()
      .add(prefix.digest())
      .add(std::array{page_tokens_})
      .add(prompt.salt.of_page(index))
      .add(identity_.numerics_of(kind))
      .digest();
}

// Siblings share the start of their names. The rest only tells them apart: their tokens are compared.
fs::path DiskStore::path_of(const ParentDigest& parent, std::span<const Token> tokens) const {
  return folder_ / fmt::format("{}-{:016x}{}", base::to_hex(parent), base::Hasher().add(tokens).digest()[0],
                               kPageFileSuffix);
}

std::optional<DiskStore::Candidate> DiskStore::find(const base::Sha256& prefix, const Prompt& prompt,
                                                    int index) const {
  const std::span<const Token> tokens = tokens_of_page(prompt, index);
  std::vector<Candidate> wanted;
  // A sparse request most likely stored the pages after this one with sparse attention too.
  for (const PageKind kind : {PageKind::sparse, PageKind::after_sparse, PageKind::exact}) {
    if (!may_serve(kind, (index + 1) * page_tokens_, prompt.sparse_end)) continue;
    const ParentDigest parent = parent_digest(prefix, prompt, index, kind);
    wanted.push_back({kind, parent, path_of(parent, tokens)});
    if (std::error_code ignored; fs::exists(wanted.back().path, ignored)) return wanted.back();
  }
  return find_closest(wanted, tokens);
}

// This lists the folder, but only at the one page where a prompt parts from all that is stored.
std::optional<DiskStore::Candidate> DiskStore::find_closest(std::span<const Candidate> wanted,
                                                            std::span<const Token> tokens) const {
  std::optional<Candidate> closest;
  std::size_t longest = 0;
  std::vector<std::byte> buffer;
  for (const Candidate& candidate : wanted) {
    const std::string stem = base::to_hex(candidate.parent);
    base::for_each_file_name(folder_, [&](std::string_view name) {
      if (!name.starts_with(stem) || !name.ends_with(kPageFileSuffix)) return;
      const fs::path path = folder_ / name;
      const auto start = read_start(path, page_file_bytes(page_tokens_, 0), buffer);
      if (!start) return;
      const std::optional<PageFile> sibling = parse_page_tokens(*start);
      if (!sibling || path != path_of(sibling->parent, sibling->tokens)) return remove_file(path);
      if (const std::size_t common = common_prefix(tokens, sibling->tokens); common > longest) {
        longest = common;
        closest = {candidate.kind, candidate.parent, path};
      }
    });
  }
  return closest;
}

// Returns the file's slots for as far as its tokens agree with `tokens`, as a view of `buffer`.
std::span<const std::byte> DiskStore::read_slots(const Candidate& file, std::span<const Token> tokens,
                                                 std::uint64_t slot_bytes,
                                                 std::vector<std::byte>& buffer) const {
  const std::uint64_t longest =
      std::max(page_file_bytes(page_tokens_, identity_.slot_bytes), page_file_bytes(1, slot_bytes));
  const auto bytes =
      read_start(file.path, longest + 1, buffer);  // The byte more shows a file that is too long.
  if (!bytes) return {};
  const std::optional<PageFile> page = parse_page_file(*bytes, slot_bytes);
  if (!page || file.path != path_of(page->parent, page->tokens)) {
    remove_file(file.path);
    return {};
  }
  return page->slots.first(common_prefix(tokens, page->tokens) * slot_bytes);
}

void DiskStore::read(const Prompt& prompt, int first_page, const PageSink& sink) const {
  base::Sha256 prefix;
  prefix.add(prompt.tokens.first(static_cast<std::size_t>(first_page) * page_tokens_));
  std::vector<std::byte> buffer;
  for (int index = first_page; index * page_tokens_ < std::ssize(prompt.tokens); ++index) {
    const std::optional<Candidate> file = find(prefix, prompt, index);
    if (!file) return;
    const std::span<const Token> tokens = tokens_of_page(prompt, index);
    const std::span<const std::byte> slots = read_slots(*file, tokens, identity_.slot_bytes, buffer);
    if (slots.empty() || !sink(index, file->kind, slots)) return;
    if (slots.size() < page_tokens_ * identity_.slot_bytes) return;
    prefix.add(tokens);
  }
}

void DiskStore::remove_shorter_files(const ParentDigest& parent, std::span<const Token> tokens) const {
  for (std::size_t count = 1; count < tokens.size(); ++count)
    remove_file(path_of(parent, tokens.first(count)));
}

void DiskStore::write(const Prompt& prompt, std::span<const PageKind> kinds, const PageSource& source) {
  const base::FileTime now = std::chrono::system_clock::now();
  base::Sha256 prefix;
  std::uint64_t prompt_bytes = 0;
  bool has_written = false;
  for (int index = 0; index < std::ssize(kinds); ++index) {
    const std::span<const Token> tokens = tokens_of_page(prompt, index);
    const std::uint64_t bytes = page_file_bytes(tokens.size(), identity_.slot_bytes);
    prompt_bytes += bytes;
    if (prompt_bytes > quota_.kept_bytes()) break;  // The later pages would be evicted at once.
    const ParentDigest parent = parent_digest(prefix, prompt, index, kinds[index]);
    const fs::path path = path_of(parent, tokens);
    std::error_code ignored;
    const bool is_new = !fs::exists(path, ignored);
    if (is_new) {
      const std::span<const std::byte> slots = source(index, static_cast<int>(tokens.size()));
      if (slots.empty()) break;
      write_page_file(path, parent, tokens, slots);
      // Only the first new page can have been stored before, when it was not yet full.
      if (!std::exchange(has_written, true)) remove_shorter_files(parent, tokens);
    }
    // A page is useless without those before it, so it counts as a little older than they are.
    base::set_last_use(path, now - std::chrono::microseconds(index));
    if (is_new) quota_.charge(bytes);
    prefix.add(tokens);
  }
}

// `through_page` has hashed the tokens up to the end of page `index`.
DiskStore::Candidate DiskStore::snapshot_file(const base::Sha256& through_page, const Prompt& prompt,
                                              int index) const {
  const ParentDigest parent = base::Sha256()
                                  .add(parent_digest(through_page, prompt, index, PageKind::exact))
                                  .add(kSnapshotToken)
                                  .digest();
  return {PageKind::exact, parent, path_of(parent, kSnapshotToken)};
}

void DiskStore::read_last_snapshot(const Prompt& prompt, int first_page, const SnapshotSink& sink) const {
  base::Sha256 prefix;
  prefix.add(prompt.tokens.first(static_cast<std::size_t>(first_page) * page_tokens_));
  std::vector<Candidate> files;
  for (int index = first_page; index < std::ssize(prompt.tokens) / page_tokens_; ++index)
    files.push_back(snapshot_file(prefix.add(tokens_of_page(prompt, index)), prompt, index));
  std::vector<std::byte> buffer;
  for (; !files.empty(); files.pop_back()) {
    const std::span<const std::byte> state =
        read_slots(files.back(), kSnapshotToken, identity_.state_bytes, buffer);
    if (!state.empty()) return sink(first_page + static_cast<int>(files.size()) - 1, state);
  }
}

void DiskStore::write_snapshot(const Prompt& prompt, int index, const SnapshotSource& source) {
  const std::uint64_t bytes = page_file_bytes(1, identity_.state_bytes);
  if (bytes > quota_.kept_bytes()) return;
  const Candidate file = snapshot_file(
      base::Sha256().add(prompt.tokens.first(static_cast<std::size_t>(index + 1) * page_tokens_)), prompt,
      index);
  if (std::error_code ignored; fs::exists(file.path, ignored)) return base::set_last_use(file.path);
  const std::span<const std::byte> state = source();
  if (state.empty()) return;
  write_page_file(file.path, file.parent, kSnapshotToken, state);
  quota_.charge(bytes);
}

}  // namespace octavo::cache
