#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "kv/slot_file.h"

namespace octavo::kv {

// Pages as files in a folder, which threads and processes may share. A file is found by a hash, but it holds
// every token up to its end, and those are compared.
class DiskStore {
 public:
  // `identity` has the model, the numerics and the slot size.
  DiskStore(std::filesystem::path folder, std::uint64_t limit_bytes, const SlotFileHeader& identity,
            int page_tokens);

  // The most slots of page number `page` of `tokens` that any file has, as a view of `buffer`.
  // A damaged file is deleted, and counts as none.
  std::span<const std::byte> read(std::span<const Token> tokens, int page,
                                  std::vector<std::byte>& buffer) const;

  // Gives a page's first `slots` slots, or nothing if they have gone.
  using PageSource = std::function<std::span<const std::byte>(int page, int slots)>;

  // Stores the pages of `tokens` that it lacks and marks all as used. Then the least recently used files go,
  // until the folder is within its limit.
  void write(std::span<const Token> tokens, const PageSource& source) const;

 private:
  std::string stem(std::span<const Token> earlier) const;
  std::filesystem::path file_for(const std::string& stem, std::span<const Token> own) const;
  std::span<const std::byte> read_file(const std::filesystem::path& path, std::span<const Token> tokens,
                                       int first, std::vector<std::byte>& buffer) const;
  void trim() const;

  std::filesystem::path folder_;
  std::uint64_t limit_bytes_;
  SlotFileHeader identity_;
  int page_tokens_;
};

}  // namespace octavo::kv
