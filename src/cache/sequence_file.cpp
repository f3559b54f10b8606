#include "cache/sequence_file.h"

#include <utility>

#include "base/byte_reader.h"
#include "base/fail.h"
#include "cache/checksummed_file.h"

namespace octavo::cache {

SequenceFile parse_sequence_file(std::span<const std::byte> bytes, const std::filesystem::path& source) {
  const std::string name = source.string();
  SequenceFile file;
  SequenceFileHeader& header = file.header;
  if (!base::as_text(bytes).starts_with({header.magic.data(), header.magic.size()}))
    fail(ErrorKind::bad_file, "{} is not a sequence that Octavo saved", name);

  base::ByteReader reader(bytes, name, "restore it from a copy");
  header = reader.read<SequenceFileHeader>();
  if (header.version < 1 || header.version > kSequenceFileVersion) {
    fail(ErrorKind::bad_file, "{} has format version {}, and this Octavo reads up to {}; update Octavo", name,
         header.version, kSequenceFileVersion);
  }
  if (!has_valid_checksum(bytes)) reader.fail_damaged("it is cut short, or its checksum is wrong");
  if (header.snapshots < 0 || header.slots < 0 || header.slots > header.tokens || header.reordered_from < 0)
    reader.fail_damaged("its header is inconsistent");

  if (header.version > 1) file.weights = reader.read<base::Digest>();
  file.tokens = reader.read_array<Token>(header.tokens);
  file.slots = reader.take(header.slots, header.slot_bytes);
  while (std::ssize(file.snapshots) < header.snapshots) {
    const auto [position, size] = reader.read<SnapshotHeader>();
    if (position == 0 || std::cmp_greater(position, header.slots))
      reader.fail_damaged("a snapshot lies outside its tokens");
    file.snapshots.push_back({static_cast<int>(position), reader.take(1, size)});
  }
  if (reader.rest().size() != sizeof(base::Digest)) reader.fail_damaged("its size does not fit its header");
  return file;
}

}  // namespace octavo::cache
