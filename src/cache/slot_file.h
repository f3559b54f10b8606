#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "base/digest.h"
#include "base/os/atomic_file.h"
#include "octavo/token.h"

// The one stored format, for saved sequences and for pages of the disk cache:
// a Header, its tokens, its slots, and a digest of all that. Numbers are little-endian.
namespace octavo::cache {

inline constexpr std::uint32_t kSlotFileVersion = 1;

struct SlotFileHeader {
  std::array<char, 12> magic{'o', 'c', 't', 'a', 'v', 'o', '-', 's', 'l', 'o', 't', 's'};
  std::uint32_t version = kSlotFileVersion;
  base::Digest model{};     // which model, in whatever precision
  base::Digest numerics{};  // all that the slots' bits depend on
  std::uint64_t slot_bytes = 0;
  std::int32_t tokens = 0;
  std::int32_t first_slot = 0;  // it holds the slots from here
  std::int32_t end_slot = 0;    // up to here
  std::int32_t altered_from = 0;
};
static_assert(sizeof(SlotFileHeader) == 72);

class SlotFileWriter {
 public:
  SlotFileWriter(const std::filesystem::path& path, const SlotFileHeader& header,
                 std::span<const Token> tokens);

  void write(std::span<const std::byte> slots);
  void commit(base::AtomicFile::Durability durability);

 private:
  base::AtomicFile file_;
  base::Hasher hasher_;
};

// A view of a file's bytes.
struct SlotFile {
  SlotFileHeader header;
  std::vector<Token> tokens;
  std::span<const std::byte> slots;
};

// Throws bad_file unless it is whole. `source` names it in the error.
SlotFile parse_slot_file(std::span<const std::byte> bytes, const std::filesystem::path& source);

}  // namespace octavo::cache
