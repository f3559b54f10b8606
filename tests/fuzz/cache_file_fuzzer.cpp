#include <cstdlib>
#include <string>

#include "cache/page_file.h"
#include "cache/sequence_file.h"
#include "fuzz/fuzzing.h"

// The input gets a valid checksum. Otherwise hardly any would get past that check.
void fuzz(std::string_view input) {
  const octavo::base::Digest digest = octavo::base::Hasher().add(input).digest();
  std::string bytes(input);
  bytes.append(reinterpret_cast<const char*>(digest.data()), sizeof(digest));
  constexpr std::size_t kSlotBytes = 4;
  if (const auto page = octavo::cache::parse_page_file(std::as_bytes(std::span(bytes)), kSlotBytes)) {
    if (page->slots.size() != page->tokens.size() * kSlotBytes) std::abort();
    octavo::base::Hasher().add(page->slots);
  }
  const octavo::cache::SequenceFile file =
      octavo::cache::parse_sequence_file(std::as_bytes(std::span(bytes)), "the file");
  const octavo::cache::SequenceFileHeader& header = file.header;
  const bool adds_up = header.slots >= 0 && header.slots <= std::ssize(file.tokens) &&
                       header.reordered_from >= 0 && file.slots.size() == header.slots * header.slot_bytes;
  if (!adds_up) std::abort();
  octavo::base::Hasher().add(file.slots);
}
