#include "formats/zip.h"

#include <zip.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>

#include "base/byte_reader.h"
#include "base/fail.h"

namespace octavo::formats {
namespace {

struct ZipError : zip_error_t {
  ZipError() : zip_error_t() { zip_error_init(this); }
  ZipError(const ZipError&) = delete;
  ZipError& operator=(const ZipError&) = delete;
  ~ZipError() { zip_error_fini(this); }
};

class ZipArchive {
 public:
  ZipArchive(std::span<const std::byte> bytes, std::string_view source) : bytes_(bytes), source_(source) {
    ZipError error;
    input_.reset(zip_source_buffer_create(bytes.data(), bytes.size(), /*freep=*/0, &error));
    if (!input_) fail_with(&error);
    archive_.reset(zip_open_from_source(input_.get(), ZIP_RDONLY, &error));
    if (!archive_) fail_with(&error);
    zip_source_keep(input_.get());  // The open archive has taken over the first reference.
  }

  zip_int64_t size() const { return zip_get_num_entries(archive_.get(), 0); }

  zip_stat_t describe(zip_uint64_t index) const {
    zip_stat_t member;
    if (zip_stat_index(archive_.get(), index, ZIP_FL_ENC_RAW, &member) != 0)
      fail_with(zip_get_error(archive_.get()));
    if (member.comp_method != ZIP_CM_STORE || member.encryption_method != ZIP_EM_NONE) {
      fail(ErrorKind::bad_file, "{} is compressed or encrypted; use the file as PyTorch saved it", source_);
    }
    return member;
  }

  // libzip has no call that gives a member's offset. So this reads the member's first bytes, and asks where
  // the input then stands. Comparing those bytes guards against a libzip that reads ahead.
  std::span<const std::byte> contents(const zip_stat_t& member) const {
    if (member.size == 0) return {};
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
        zip_fopen_index(archive_.get(), member.index, 0), zip_fclose);
    if (!file) fail_with(zip_get_error(archive_.get()));
    std::array<std::byte, 64> first{};
    const zip_int64_t count =
        zip_fread(file.get(), first.data(), std::min<zip_uint64_t>(first.size(), member.size));
    if (count < 0) fail_with(zip_file_get_error(file.get()));

    base::ByteReader reader(bytes_, source_);
    if (count == 0 || member.size != member.comp_size)
      reader.fail_damaged("a member of the archive has a wrong size");
    reader.take(zip_source_tell(input_.get()) - count);
    const std::span<const std::byte> found = reader.take(member.size);
    if (!std::equal(first.begin(), first.begin() + count, found.begin())) {
      fail(ErrorKind::internal,
           "libzip {} does not show where the tensors of {} lie; convert it to safetensors",
           zip_libzip_version(), source_);
    }
    return found;
  }

 private:
  [[noreturn]] void fail_with(zip_error_t* error) const {
    if (zip_error_code_zip(error) == ZIP_ER_MEMORY) throw std::bad_alloc();
    fail(ErrorKind::bad_file, "{} is truncated or damaged (libzip: {}); download it again", source_,
         zip_error_strerror(error));
  }

  std::span<const std::byte> bytes_;
  std::string_view source_;
  std::unique_ptr<zip_source_t, void (*)(zip_source_t*)> input_{nullptr, zip_source_free};
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive_{nullptr, zip_discard};
};

}  // namespace

std::map<std::string, std::span<const std::byte>> read_zip(std::span<const std::byte> archive,
                                                           std::string_view source) {
  const ZipArchive zip(archive, source);
  std::map<std::string, std::span<const std::byte>> members;
  for (zip_int64_t index = 0; index < zip.size(); ++index) {
    const zip_stat_t member = zip.describe(index);
    members[member.name] = zip.contents(member);
  }
  return members;
}

}  // namespace octavo::formats
