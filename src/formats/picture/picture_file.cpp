// Implements octavo/picture.h.

#include "formats/picture/picture_file.h"

#include <libexif/exif-data.h>

#include <algorithm>

#include "base/byte_reader.h"
#include "base/fail.h"
#include "base/os/mapped_file.h"
#include "formats/picture/codecs.h"

namespace octavo {
namespace {

using formats::PictureSize;
using formats::Pixels;

constexpr std::size_t kMaxPixels = 128'000'000;
constexpr int kMaxSide = 65535;
constexpr int kFirstSideways = 5, kLastOrientation = 8;

int read_orientation(const std::string& exif) {
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(exif.data()), exif.size()),
      exif_data_unref);
  const ExifEntry* entry =
      data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < sizeof(ExifShort)) return 1;
  const int value = exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
  return value >= 1 && value <= kLastOrientation ? value : 1;
}

PictureSize turned(PictureSize size, int orientation) {
  return orientation >= kFirstSideways ? PictureSize{size.height, size.width} : size;
}

Pixels upright(const Pixels& stored, int orientation) {
  const bool mirrors_x = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool mirrors_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Pixels result(turned(stored.size, orientation));
  for (int y = 0; y < stored.size.height; ++y) {
    for (int x = 0; x < stored.size.width; ++x) {
      const std::uint8_t* from =
          stored.at(mirrors_x ? stored.size.width - 1 - x : x, mirrors_y ? stored.size.height - 1 - y : y);
      // NOLINTNEXTLINE(readability-suspicious-call-argument): a sideways picture swaps its axes
      std::copy_n(from, Pixels::kChannels, orientation >= kFirstSideways ? result.at(y, x) : result.at(x, y));
    }
  }
  return result;
}

}  // namespace

Picture::Impl::Impl(std::string bytes) : file(std::move(bytes)), digest(base::Sha256().add(file).digest()) {
  const formats::PictureHeader header = formats::codec_for(file).read_header(file);
  const auto [least, most] = std::minmax(header.size.width, header.size.height);
  if (least < 1) fail(ErrorKind::invalid_input, "the picture has no pixels; save it again");
  if (most > kMaxSide || header.size.area() > kMaxPixels) {
    fail(ErrorKind::invalid_input,
         "the picture has {} by {} pixels, and the limit is {} million, and {} on a side; scale it down",
         header.size.width, header.size.height, kMaxPixels / 1'000'000, kMaxSide);
  }
  orientation = read_orientation(header.exif);
  size = turned(header.size, orientation);
}

Pixels Picture::Impl::decode() const {
  Pixels stored(turned(size, orientation));
  formats::codec_for(file).decode(file, stored);
  if (orientation == 1) return stored;
  return upright(stored, orientation);
}

Picture Picture::from_bytes(std::string bytes) {
  return Picture(std::make_shared<const Impl>(std::move(bytes)));
}

Picture Picture::from_file(const std::filesystem::path& path) {
  const base::MappedFile file(path);
  try {
    formats::codec_for(base::as_text(file.bytes()));  // Before a large file of another kind is copied.
    return from_bytes(std::string(base::as_text(file.bytes())));
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", path.string(), error.what());
  }
}

int Picture::width() const { return impl_->size.width; }

int Picture::height() const { return impl_->size.height; }

// Unicode reserves these two noncharacters for a program's own use.
std::string Picture::marker() const { return "\uFDD2" + base::to_hex(impl_->digest) + "\uFDD3"; }

}  // namespace octavo
