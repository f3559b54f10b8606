// Also implements the functions of octavo/chat.h.

#include "text/chat/content_parts.h"

namespace octavo {

text::PictureFinder::PictureFinder(const Chat& chat) {
  for (const Picture& picture : chat.pictures) by_marker_.emplace(picture.marker(), &picture);
}

std::vector<text::ContentPart> text::PictureFinder::split(std::string_view content) const {
  std::vector<ContentPart> parts;
  const std::string_view any = by_marker_.empty() ? std::string_view() : by_marker_.begin()->first;
  for (std::size_t at = 0; !any.empty() && (at = content.find(any.front(), at)) != content.npos;) {
    const auto found = by_marker_.find(content.substr(at, any.size()));
    if (found == by_marker_.end()) {
      ++at;
      continue;
    }
    if (at > 0) parts.push_back({content.substr(0, at)});
    parts.push_back({.picture = found->second});
    content.remove_prefix(at + any.size());
    at = 0;
  }
  if (!content.empty()) parts.push_back({content});
  return parts;
}

std::string Chat::add_picture(Picture picture) { return pictures.emplace_back(std::move(picture)).marker(); }

std::vector<Picture> Chat::shown_pictures() const {
  const text::PictureFinder finder(*this);
  std::vector<Picture> shown;
  for (const Message& message : messages) {
    for (const text::ContentPart& part : finder.split(message.content)) {
      if (part.picture != nullptr) shown.push_back(*part.picture);
    }
  }
  return shown;
}

}  // namespace octavo
