#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "octavo/chat.h"

namespace octavo::text {

// Some text of a message, or one of its pictures.
struct ContentPart {
  std::string_view text;
  const Picture* picture = nullptr;
};

// Finds a chat's pictures in its messages. The chat must outlive it.
class PictureFinder {
 public:
  explicit PictureFinder(const Chat& chat);

  // No part is empty. A marker of a picture that the chat lacks stays text.
  std::vector<ContentPart> split(std::string_view content) const;

 private:
  std::map<std::string, const Picture*, std::less<>> by_marker_;
};

}  // namespace octavo::text
