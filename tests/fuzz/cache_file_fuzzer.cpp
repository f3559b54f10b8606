#include <cstdlib>
#include <string>

#include "cache/slot_file.h"
#include "fuzz/fuzzing.h"

// The input gets its right digest, or hardly any would be looked at further.
void fuzz(std::string_view input) {
  const octavo::base::Digest digest = octavo::base::Hasher().add(input).digest();
  std::string bytes(input);
  bytes.append(reinterpret_cast<const char*>(digest.data()), sizeof(digest));
  const octavo::cache::SlotFile file =
      octavo::cache::parse_slot_file(std::as_bytes(std::span(bytes)), "the file");
  const octavo::cache::SlotFileHeader& header = file.header;
  const bool adds_up = header.first_slot >= 0 && header.first_slot <= header.end_slot &&
                       header.end_slot <= std::ssize(file.tokens) && header.altered_from >= 0 &&
                       file.slots.size() == (header.end_slot - header.first_slot) * header.slot_bytes;
  if (!adds_up) std::abort();
  octavo::base::Hasher().add(file.slots);
}
