#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "cache/page_pool.h"
#include "cache/salt.h"
#include "cache/slot_file.h"

namespace octavo::cache {

// By PageKind, a header with the model, the numerics and the slot size.
using Identities = std::array<SlotFileHeader, 3>;

// Pages as files in a folder, which threads and processes may share. A file is found by a hash, but it holds
// every token up to its end, and those are compared.
class DiskStore {
 public:
  DiskStore(std::filesystem::path folder, std::uint64_t limit_bytes, const Identities& identities,
            int page_tokens);

  // The same folder, with files that no other salt finds.
  DiskStore salted(const Salt& salt) const;

  // The most slots of page number `page` of `tokens` that any file has, as a view of `buffer`.
  // A damaged file is deleted, and counts as none.
  std::span<const std::byte> read(std::span<const Token> tokens, int page, PageKind kind,
                                  std::vector<std::byte>& buffer) const;

  // Gives a page's first `slots` slots, or nothing if they have gone.
  using PageSource = std::function<std::span<const std::byte>(int page, int slots)>;

  // Stores the pages of `tokens` that it lacks and marks all as used. Then the least recently used files go,
  // until the folder is within its limit.
  void write(std::span<const Token> tokens, std::span<const PageKind> kinds, const PageSource& source) const;

 private:
  const SlotFileHeader& identity(PageKind kind) const { return identities_[static_cast<int>(kind)]; }
  std::string stem(std::span<const Token> earlier, PageKind kind) const;
  std::filesystem::path file_for(const std::string& stem, std::span<const Token> own) const;
  std::span<const std::byte> read_file(const std::filesystem::path& path, std::span<const Token> tokens,
                                       int first, const SlotFileHeader& own,
                                       std::vector<std::byte>& buffer) const;
  void trim() const;

  std::filesystem::path folder_;
  std::uint64_t limit_bytes_;
  Identities identities_;
  int page_tokens_;
};

}  // namespace octavo::cache
