#include "formats/picture/codecs.h"

#include <spng.h>
#include <turbojpeg.h>
#include <webp/decode.h>
#include <webp/demux.h>

#include <memory>

#include "base/fail.h"

namespace octavo::formats {
namespace {

constexpr int kFourChannels = 4;

const std::uint8_t* bytes_of(std::string_view file) {
  return reinterpret_cast<const std::uint8_t*>(file.data());
}

[[noreturn]] void refuse_damaged(std::string_view format, std::string_view cause) {
  fail(ErrorKind::invalid_input, "the {} picture is damaged or cut short ({}); save it again", format, cause);
}

template <class Handle, class Destroy>
auto owned(Handle* handle, Destroy* destroy) {
  if (handle == nullptr) throw std::bad_alloc();
  return std::unique_ptr<Handle, Destroy*>(handle, destroy);
}

// libexif wants the signature that the data has in a JPEG file.
std::string with_exif_signature(std::string_view data) {
  const std::string signature("Exif\0\0", 6);
  return data.starts_with(signature) ? std::string(data) : signature + std::string(data);
}

// Fills `out` from pixels with a fourth channel, by mix(colour, fourth).
template <class Mix>
void from_four_channels(const std::vector<std::uint8_t>& in, Pixels& out, const Mix& mix) {
  std::uint8_t* to = out.bytes.data();
  for (std::size_t at = 0; at < in.size(); at += kFourChannels) {
    for (int channel = 0; channel < Pixels::kChannels; ++channel)
      *to++ = mix(in[at + channel], in[at + Pixels::kChannels]);
  }
}

int on_white(int colour, int alpha) { return 255 - ((255 - colour) * alpha + 127) / 255; }

// A JPEG file holds its inks inverted.
int under_black(int colour, int black) { return black - ((255 - colour) * black + 127) / 255; }

// Cameras write many harmless oddities, so of the warnings only a missing end counts.
void check_jpeg(tjhandle decoder, int status) {
  if (status == 0) return;
  const std::string_view cause = tjGetErrorStr2(decoder);
  if (tjGetErrorCode(decoder) == TJERR_FATAL || cause.find("remature end") != cause.npos)
    refuse_damaged("JPEG", cause);
}

struct Jpeg {
  explicit Jpeg(std::string_view file) : decoder(owned(tjInitDecompress(), tjDestroy)) {
    int subsampling = 0;
    check_jpeg(decoder.get(), tjDecompressHeader3(decoder.get(), bytes_of(file), file.size(), &size.width,
                                                  &size.height, &subsampling, &colour_space));
  }

  std::unique_ptr<void, int (*)(tjhandle)> decoder;
  PictureSize size;
  int colour_space = 0;
};

PictureHeader read_jpeg_header(std::string_view file) {
  constexpr std::size_t kFirstSegmentsBytes = 1 << 18;  // libexif finds its own segment among these.
  return {Jpeg(file).size, std::string(file.substr(0, kFirstSegmentsBytes))};
}

void decode_jpeg(std::string_view file, Pixels& out) {
  const Jpeg jpeg(file);
  const auto decode = [&](std::vector<std::uint8_t>& to, int format) {
    check_jpeg(jpeg.decoder.get(),
               tjDecompress2(jpeg.decoder.get(), bytes_of(file), file.size(), to.data(), out.size.width, 0,
                             out.size.height, format, TJFLAG_LIMITSCANS));
  };
  if (jpeg.colour_space != TJCS_CMYK && jpeg.colour_space != TJCS_YCCK) return decode(out.bytes, TJPF_RGB);
  std::vector<std::uint8_t> inks(out.size.area() * kFourChannels);
  decode(inks, TJPF_CMYK);
  from_four_channels(inks, out, under_black);
}

void check_png(int error) {
  if (error != 0) refuse_damaged("PNG", spng_strerror(error));
}

auto open_png(std::string_view file) {
  constexpr std::size_t kMaxChunkBytes = std::size_t{64} << 20U;  // Text chunks are compressed too.
  auto png = owned(spng_ctx_new(0), spng_ctx_free);
  check_png(spng_set_chunk_limits(png.get(), kMaxChunkBytes, kMaxChunkBytes));
  check_png(spng_set_png_buffer(png.get(), file.data(), file.size()));
  return png;
}

PictureHeader read_png_header(std::string_view file) {
  const auto png = open_png(file);
  spng_ihdr header{};
  check_png(spng_get_ihdr(png.get(), &header));
  spng_exif exif{};
  return {{static_cast<int>(header.width), static_cast<int>(header.height)},
          spng_get_exif(png.get(), &exif) == 0 ? with_exif_signature({exif.data, exif.length}) : ""};
}

void decode_png(std::string_view file, Pixels& out) {
  std::vector<std::uint8_t> rgba(out.size.area() * kFourChannels);
  check_png(
      spng_decode_image(open_png(file).get(), rgba.data(), rgba.size(), SPNG_FMT_RGBA8, SPNG_DECODE_TRNS));
  from_four_channels(rgba, out, on_white);
}

PictureHeader read_webp_header(std::string_view file) {
  WebPBitstreamFeatures features{};
  const WebPData data{bytes_of(file), file.size()};
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> chunks(WebPDemux(&data), WebPDemuxDelete);
  if (!chunks || WebPGetFeatures(data.bytes, data.size, &features) != VP8_STATUS_OK)
    refuse_damaged("WebP", "its header cannot be read");
  if (features.has_animation != 0)
    fail(ErrorKind::invalid_input, "the WebP picture is an animation; save one of its frames");
  PictureHeader header{{features.width, features.height}};
  if (WebPChunkIterator exif{}; WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &exif) != 0)
    header.exif = with_exif_signature({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
  return header;
}

void decode_webp(std::string_view file, Pixels& out) {
  std::vector<std::uint8_t> rgba(out.size.area() * kFourChannels);
  if (WebPDecodeRGBAInto(bytes_of(file), file.size(), rgba.data(), rgba.size(),
                         out.size.width * kFourChannels) == nullptr)
    refuse_damaged("WebP", "its pixels cannot be read");
  from_four_channels(rgba, out, on_white);
}

}  // namespace

Codec codec_for(std::string_view file) {
  const auto has = [&](std::size_t at, std::string_view text) {
    return file.size() > at && file.substr(at).starts_with(text);
  };
  if (has(0, "\xff\xd8\xff")) return {read_jpeg_header, decode_jpeg};
  if (has(0, "\x89PNG")) return {read_png_header, decode_png};
  if (has(0, "RIFF") && has(8, "WEBP")) return {read_webp_header, decode_webp};
  fail(ErrorKind::invalid_input, "the picture is {}; save it as JPEG, PNG or WebP",
       has(0, "GIF8")   ? "a GIF"
       : has(4, "ftyp") ? "HEIC or AVIF"
       : file.empty()   ? "empty"
                        : "of an unknown format");
}

}  // namespace octavo::formats
