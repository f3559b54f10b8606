#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace octavo::text {

struct ByteRange {
  std::size_t begin = 0;
  std::size_t end = 0;
};

// A tokenizer's regular expression, over valid UTF-8. Threads may share it.
class Regex {
 public:
  explicit Regex(std::string_view pattern);

  // Replaces `matches` with all the matches that are not empty.
  void find_all(std::string_view text, std::vector<ByteRange>& matches) const;

  // Returns a pattern that matches `text` literally.
  static std::string quote(std::string_view text);

 private:
  std::shared_ptr<void> code_;
};

}  // namespace octavo::text
