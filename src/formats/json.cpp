#include "formats/json.h"

#include <algorithm>
#include <array>
#include <string>
#include <type_traits>

#include "base/fail.h"
#include "base/text_file.h"
#include "formats/failed_download.h"

namespace octavo::formats {
namespace {

// Limits the depth, because copying, comparing and printing a document recurse. It also limits the keys of an
// ordered document, whose objects compare each new key with all earlier ones.
void check_json_shape(std::string_view text, std::string_view source, bool ordered) {
  std::array<int, kMaxJsonDepth + 1> keys{};  // The keys so far of the open object at each depth.
  std::int64_t comparisons = 0;
  int depth = 0;
  bool in_string = false;
  const char* bytes = text.data();
  for (std::size_t at = 0, size = text.size(); at < size; ++at) {
    const char byte = bytes[at];
    if (byte == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (byte == '\\') ++at;
    } else if (byte == ':' && ordered) {
      comparisons += keys[depth]++;
      if (comparisons > std::int64_t{kMaxOrderedKeys} * kMaxOrderedKeys / 2) {
        fail(ErrorKind::bad_file,
             "{} has too many keys; the limit is one object of {}, or several smaller ones", source,
             kMaxOrderedKeys);
      }
    } else if (byte == ']' || byte == '}') {
      keys[depth] = 0;
      depth = std::max(depth - 1, 0);
    } else if ((byte == '[' || byte == '{') && ++depth > kMaxJsonDepth) {
      fail(ErrorKind::bad_file, "{} is nested more than {} levels deep", source, kMaxJsonDepth);
    }
  }
}

template <class Document>
Document parse_checked(std::string_view text, std::string_view source) {
  check_json_shape(text, source, std::is_same_v<Document, OrderedJson>);
  Document document;
  try {
    document = Document::parse(text.data(), text.data() + text.size());
  } catch (const Json::exception& error) {
    std::string_view reason = error.what();
    reason.remove_prefix(reason.find("] ") + 2);  // Drops the prefix "[json.exception.NAME.NUMBER] ".
    fail(ErrorKind::bad_file, "{} is not valid JSON: {}", source, base::printable(reason, 240));
  }
  // The parser takes a NUL for the end of the text, and would drop what follows it.
  if (const std::size_t nul = text.find('\0'); nul != std::string_view::npos) {
    fail(ErrorKind::bad_file, "{} is not valid JSON: byte {} is a NUL", source, nul);
  }
  return document;
}

}  // namespace

Json parse_json(std::string_view text, std::string_view source) { return parse_checked<Json>(text, source); }

OrderedJson parse_ordered_json(std::string_view text, std::string_view source) {
  return parse_checked<OrderedJson>(text, source);
}

Json read_json_file(const std::filesystem::path& path) {
  std::string text;
  try {
    text = base::read_text_file(path);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::invalid_input) throw;
    throw Error(ErrorKind::bad_file, error.what());
  }
  refuse_failed_download(text, path.string());
  return parse_json(text, path.string());
}

}  // namespace octavo::formats
