#include "formats/zip.h"

#include <algorithm>

#include "base/fail.h"
#include "formats/byte_reader.h"

namespace octavo::formats {
namespace {

constexpr std::uint64_t kSeeZip64 = 0xffffffff;

struct Directory {
  std::uint64_t members, start;
};

Directory find_directory(std::span<const std::byte> archive, std::string_view source) {
  constexpr std::size_t kLongestEnd = 22 + 0xffff;
  constexpr std::size_t kLocatorBytes = 20;
  ByteReader whole(archive, source);
  const std::string_view text = whole.text(archive.size());
  const std::size_t tail = text.size() - std::min(text.size(), kLongestEnd);
  const std::size_t found = text.substr(tail).rfind("PK\5\6");
  if (found == text.npos) whole.refuse();
  const std::size_t end = tail + found;
  const bool is_wide = end >= kLocatorBytes && text.substr(end - kLocatorBytes).starts_with("PK\6\7");
  ByteReader record(archive, source, is_wide ? ByteReader(archive, source, end - 12).number(8) : end);
  record.take(is_wide ? 32 : 10);
  const std::uint64_t members = record.number(is_wide ? 8 : 2);
  record.take(is_wide ? 8 : 4);
  return {members, record.number(is_wide ? 8 : 4)};
}

// The field that holds the numbers which overflow 32 bits. Empty if there is none.
std::span<const std::byte> zip64_field(ByteReader fields) {
  while (!fields.empty()) {
    const std::uint64_t kind = fields.number(2);
    const std::span<const std::byte> field = fields.take(fields.number(2));
    if (kind == 1) return field;
  }
  return {};
}

}  // namespace

std::map<std::string_view, std::span<const std::byte>> read_zip(std::span<const std::byte> archive,
                                                                std::string_view source) {
  const Directory directory = find_directory(archive, source);
  ByteReader entry(archive, source, directory.start);
  std::map<std::string_view, std::span<const std::byte>> members;
  for (std::uint64_t i = 0; i < directory.members; ++i) {
    if (entry.text(4) != "PK\1\2") entry.refuse();
    entry.take(6);
    if (entry.number(2) != 0) {
      fail(ErrorKind::bad_file, "{} is compressed; use the file as PyTorch saved it", source);
    }
    entry.take(8);
    std::uint64_t stored_size = entry.number(4);
    std::uint64_t size = entry.number(4);
    const std::uint64_t name_size = entry.number(2);
    const std::uint64_t fields_size = entry.number(2);
    const std::uint64_t comment_size = entry.number(2);
    entry.take(8);
    std::uint64_t start = entry.number(4);
    const std::string_view name = entry.text(name_size);
    ByteReader wide(zip64_field({entry.take(fields_size), source}), source);
    entry.take(comment_size);
    for (std::uint64_t* value : {&size, &stored_size, &start}) {
      if (*value == kSeeZip64) *value = wide.number(8);
    }

    ByteReader member(archive, source, start);
    member.take(26);
    const std::uint64_t own_name_size = member.number(2);
    member.take(own_name_size + member.number(2));
    members[name] = member.take(size);
  }
  return members;
}

}  // namespace octavo::formats
