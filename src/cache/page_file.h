#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "base/sha256.h"
#include "octavo/token.h"

// A page of the disk cache is a PageFileHeader, the page's own tokens, its slots, and a checksum. Numbers are
// little-endian.
namespace octavo::cache {

inline constexpr std::uint32_t kPageFileVersion = 2;

// Stands for all the tokens before a page, and for the salt and numerics that it was computed with. SHA-256
// keeps one caller from making a prompt whose pages would be taken for another's.
using ParentDigest = base::Sha256::Digest;

struct PageFileHeader {
  std::array<char, 12> magic{'o', 'c', 't', 'a', 'v', 'o', '-', 'p', 'a', 'g', 'e', '\0'};
  std::uint32_t version = kPageFileVersion;
  ParentDigest parent{};
  std::uint64_t tokens = 0;
  std::uint64_t slot_bytes = 0;
};
static_assert(sizeof(PageFileHeader) == 64);

struct PageFile {
  ParentDigest parent{};
  std::vector<Token> tokens;
  std::span<const std::byte> slots;  // A view of the file's bytes.
};

// Needs only the start of a file, and so gives no slots and checks no checksum. Empty if it is malformed.
std::optional<PageFile> parse_page_tokens(std::span<const std::byte> start);

// Empty if the file is damaged, or its slots have another size.
std::optional<PageFile> parse_page_file(std::span<const std::byte> bytes, std::uint64_t slot_bytes);

std::uint64_t page_file_bytes(std::uint64_t tokens, std::uint64_t slot_bytes);

void write_page_file(const std::filesystem::path& path, const ParentDigest& parent,
                     std::span<const Token> tokens, std::span<const std::byte> slots);

}  // namespace octavo::cache
