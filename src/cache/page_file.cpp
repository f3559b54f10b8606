#include "cache/page_file.h"

#include "base/byte_reader.h"
#include "cache/checksummed_file.h"

namespace octavo::cache {

std::optional<PageFile> parse_page_tokens(std::span<const std::byte> start) {
  if (start.size() < sizeof(PageFileHeader)) return std::nullopt;
  base::ByteReader reader(start, "a cached page");
  const auto header = reader.read<PageFileHeader>();
  if (header.magic != PageFileHeader().magic || header.version != kPageFileVersion ||
      header.tokens > reader.rest().size() / sizeof(Token)) {
    return std::nullopt;
  }
  return PageFile{header.parent, reader.read_array<Token>(header.tokens)};
}

std::optional<PageFile> parse_page_file(std::span<const std::byte> bytes, std::uint64_t slot_bytes) {
  std::optional<PageFile> file = parse_page_tokens(bytes);
  if (!file || bytes.size() != page_file_bytes(file->tokens.size(), slot_bytes) || !has_valid_checksum(bytes))
    return std::nullopt;
  const std::size_t tokens = file->tokens.size();
  file->slots = bytes.subspan(sizeof(PageFileHeader) + tokens * sizeof(Token), tokens * slot_bytes);
  return file;
}

std::uint64_t page_file_bytes(std::uint64_t tokens, std::uint64_t slot_bytes) {
  return sizeof(PageFileHeader) + tokens * (sizeof(Token) + slot_bytes) + sizeof(base::Digest);
}

void write_page_file(const std::filesystem::path& path, const ParentDigest& parent,
                     std::span<const Token> tokens, std::span<const std::byte> slots) {
  ChecksummedWriter file(path);
  file.write(std::array{
      PageFileHeader{.parent = parent, .tokens = tokens.size(), .slot_bytes = slots.size() / tokens.size()}});
  file.write(tokens);
  file.write(slots);
  file.commit(base::AtomicFile::Durability::process);
}

}  // namespace octavo::cache
