#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "base/digest.h"
#include "octavo/token.h"

// A saved sequence is a SequenceFileHeader, a digest of the weights, the tokens, the slots, the snapshots,
// and a checksum. A snapshot is a SnapshotHeader and a recurrent state. Numbers are little-endian. Version 1
// has no digest of the weights.
namespace octavo::cache {

inline constexpr std::uint32_t kSequenceFileVersion = 2;

struct SequenceFileHeader {
  std::array<char, 12> magic{'o', 'c', 't', 'a', 'v', 'o', '-', 's', 'l', 'o', 't', 's'};
  std::uint32_t version = kSequenceFileVersion;
  base::Digest model{};  // These three are as in KvIdentity.
  base::Digest numerics{};
  std::uint64_t slot_bytes = 0;
  std::int32_t tokens = 0;
  std::int32_t snapshots = 0;
  std::int32_t slots = 0;  // The leading tokens whose KV the file holds.
  std::int32_t reordered_from = 0;
};
static_assert(sizeof(SequenceFileHeader) == 72);

struct SnapshotHeader {
  std::uint64_t position = 0;  // The number of tokens before the state.
  std::uint64_t bytes = 0;
};

struct StoredSnapshot {
  int position;
  std::span<const std::byte> state;
};

struct SequenceFile {
  SequenceFileHeader header;
  std::optional<base::Digest> weights;  // Zeros if the sequence is not reordered, and so does not need it.
  std::vector<Token> tokens;
  std::span<const std::byte> slots;  // These and the states are views of the file's bytes.
  std::vector<StoredSnapshot> snapshots;
};

// Throws bad_file unless the file is whole. `source` names it in the error.
SequenceFile parse_sequence_file(std::span<const std::byte> bytes, const std::filesystem::path& source);

}  // namespace octavo::cache
