#pragma once

#include "base/sha256.h"
#include "formats/picture/pixels.h"
#include "octavo/picture.h"

namespace octavo {

struct Picture::Impl {
  explicit Impl(std::string bytes);

  formats::Pixels decode() const;  // Upright. It throws if the file is damaged.

  std::string file;
  base::Sha256::Digest digest;
  formats::PictureSize size;  // Upright.
  int orientation = 1;        // EXIF's number for how the pixels are stored.
};

}  // namespace octavo
