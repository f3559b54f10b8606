#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace octavo::hub {

inline constexpr std::string_view kMainBranch = "main";

struct Name {
  std::string repo;      // org/repo. It is safe in a URL and in a file name.
  std::string quant;     // The quantisation after the colon, such as Q8_0, or empty.
  std::string revision;  // The branch, tag or commit after the @, or empty. It is safe as a relative path.
  bool names_the_hub = false;  // It was written with the hub's address, so it is no local path.

  std::string text() const;
  std::string revision_or_main() const { return revision.empty() ? std::string(kMainBranch) : revision; }
};

// Accepts org/repo, with @REVISION and :QUANT in either order, and with or without hf.co/, huggingface.co/ or
// hf:// before it.
std::optional<Name> parse_name(std::string_view text);

// Like parse_name, but throws if `text` is not a hub name.
Name require_name(std::string_view text);

// The lengths of the two kinds of hash, in hexadecimal.
inline constexpr std::size_t kSha1Digits = 40;
inline constexpr std::size_t kSha256Digits = 64;

bool is_hex(std::string_view text, std::size_t digits);
inline bool is_commit(std::string_view text) { return is_hex(text, kSha1Digits); }
inline bool is_blob_hash(std::string_view text) { return is_commit(text) || is_hex(text, kSha256Digits); }

// Whether a file name from a server stays below the folder that it is joined to.
bool is_safe_file_name(std::string_view name);

}  // namespace octavo::hub
