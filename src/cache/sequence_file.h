#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "base/digest.h"
#include "octavo/token.h"

// A saved sequence is a SequenceFileHeader, a digest of the weights, the tokens, the slots, and a checksum.
// Numbers are little-endian. Version 1 has no digest of the weights.
namespace octavo::cache {

inline constexpr std::uint32_t kSequenceFileVersion = 2;

struct SequenceFileHeader {
  std::array<char, 12> magic{'o', 'c', 't', 'a', 'v', 'o', '-', 's', 'l', 'o', 't', 's'};
  std::uint32_t version = kSequenceFileVersion;
  base::Digest model{};  // These three are as in KvIdentity.
  base::Digest numerics{};
  std::uint64_t slot_bytes = 0;
  std::int32_t tokens = 0;
  std::int32_t reserved = 0;  // Always 0.
  std::int32_t slots = 0;     // The leading tokens whose KV the file holds.
  std::int32_t reordered_from = 0;
};
static_assert(sizeof(SequenceFileHeader) == 72);

struct SequenceFile {
  SequenceFileHeader header;
  std::optional<base::Digest> weights;  // Zeros if the sequence is not reordered, and so does not need it.
  std::vector<Token> tokens;
  std::span<const std::byte> slots;  // A view of the file's bytes.
};

// Throws bad_file unless the file is whole. `source` names it in the error.
SequenceFile parse_sequence_file(std::span<const std::byte> bytes, const std::filesystem::path& source);

}  // namespace octavo::cache
