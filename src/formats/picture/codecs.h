#pragma once

#include <string>
#include <string_view>

#include "formats/picture/pixels.h"

namespace octavo::formats {

// What a picture file says before its pixels.
struct PictureHeader {
  PictureSize size;  // As it is stored.
  std::string exif;  // In a form that libexif reads, or empty.
};

// Both throw if the file is damaged. Transparent pixels are put on white.
struct Codec {
  PictureHeader (*read_header)(std::string_view file);
  void (*decode)(std::string_view file, Pixels& out);
};

// Chooses by the file's first bytes, and throws if they are of another format.
Codec codec_for(std::string_view file);

}  // namespace octavo::formats
