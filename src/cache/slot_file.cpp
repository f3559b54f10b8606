#include "cache/slot_file.h"

#include <cstring>

#include "base/fail.h"

namespace octavo::cache {

SlotFileWriter::SlotFileWriter(const std::filesystem::path& path, const SlotFileHeader& header,
                               std::span<const Token> tokens)
    : file_(path) {
  write(std::as_bytes(std::span(&header, 1)));
  write(std::as_bytes(tokens));
}

void SlotFileWriter::write(std::span<const std::byte> slots) {
  hasher_.add(slots);
  file_.write(slots);
}

void SlotFileWriter::commit(base::AtomicFile::Durability durability) {
  const base::Digest digest = hasher_.digest();
  file_.write(std::as_bytes(std::span(digest)));
  file_.commit(durability);
}

SlotFile parse_slot_file(std::span<const std::byte> bytes, const std::filesystem::path& source) {
  const auto damaged = [&] {
    fail(ErrorKind::bad_file, "{} is damaged or cut short; restore it from a copy", source.string());
  };
  SlotFile file;
  SlotFileHeader& header = file.header;
  if (bytes.size() < header.magic.size() ||
      std::memcmp(bytes.data(), header.magic.data(), header.magic.size()) != 0) {
    fail(ErrorKind::bad_file, "{} is not a sequence that Octavo saved", source.string());
  }
  base::Digest digest{};
  if (bytes.size() < sizeof(header) + sizeof(digest)) damaged();
  std::memcpy(&header, bytes.data(), sizeof(header));
  if (header.version != kSlotFileVersion) {
    fail(ErrorKind::bad_file, "{} has format version {}, and this Octavo reads {}; update Octavo",
         source.string(), header.version, kSlotFileVersion);
  }
  std::memcpy(digest.data(), bytes.last(sizeof(digest)).data(), sizeof(digest));
  bytes = bytes.first(bytes.size() - sizeof(digest));
  if (base::Hasher().add(bytes).digest() != digest) damaged();

  bytes = bytes.subspan(sizeof(header));
  const std::size_t token_bytes = header.tokens * sizeof(Token);
  if (header.first_slot < 0 || header.first_slot > header.end_slot || header.end_slot > header.tokens ||
      header.altered_from < 0 || header.slot_bytes > (1U << 30U) ||
      bytes.size() != token_bytes + (header.end_slot - header.first_slot) * header.slot_bytes) {
    damaged();
  }
  file.tokens.resize(header.tokens);
  if (token_bytes > 0) std::memcpy(file.tokens.data(), bytes.data(), token_bytes);
  file.slots = bytes.subspan(token_bytes);
  return file;
}

}  // namespace octavo::cache
