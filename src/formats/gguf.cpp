#include "formats/gguf.h"

#include <string>

#include "base/byte_reader.h"
#include "base/fail.h"
#include "base/text_file.h"
#include "formats/gguf_header.h"

namespace octavo::formats {
namespace {

std::optional<std::int64_t> read_integer(base::ByteReader& reader, GgufType type) {
  switch (type) {
    case GgufType::u8:
      return reader.read<std::uint8_t>();
    case GgufType::i8:
      return reader.read<std::int8_t>();
    case GgufType::u16:
      return reader.read<std::uint16_t>();
    case GgufType::i16:
      return reader.read<std::int16_t>();
    case GgufType::u32:
      return reader.read<std::uint32_t>();
    case GgufType::i32:
      return reader.read<std::int32_t>();
    case GgufType::i64:
      return reader.read<std::int64_t>();
    case GgufType::u64: {
      const auto value = reader.read<std::int64_t>();
      return value < 0 ? std::nullopt : std::optional(value);
    }
    default:
      return std::nullopt;
  }
}

std::optional<double> read_number(base::ByteReader& reader, GgufType type) {
  if (type == GgufType::f32) return reader.read<float>();
  if (type == GgufType::f64) return reader.read<double>();
  if (const auto integer = read_integer(reader, type)) return static_cast<double>(*integer);
  return std::nullopt;
}

std::optional<bool> read_boolean(base::ByteReader& reader, GgufType type) {
  if (type != GgufType::boolean) return std::nullopt;
  return reader.read<std::uint8_t>() != 0;
}

std::optional<std::string_view> read_text(base::ByteReader& reader, GgufType type) {
  if (type != GgufType::string) return std::nullopt;
  return reader.read_string<std::uint64_t>();
}

std::filesystem::path part_name(const std::filesystem::path& any_part, std::int64_t index,
                                std::int64_t count) {
  constexpr std::size_t kDigits = 5;
  std::string name = any_part.filename().string();
  const std::size_t end = name.rfind(fmt::format("-of-{:05}", count));
  if (end == name.npos || end < kDigits) {
    fail(ErrorKind::bad_file,
         "{} is one of {} parts, which are found by their names; name them like model-00001-of-{:05}.gguf",
         any_part.string(), count, count);
  }
  return any_part.parent_path() / name.replace(end - kDigits, kDigits, fmt::format("{:05}", index + 1));
}

}  // namespace

struct GgufFile::Contents {
  template <class Value>
  using Read = std::optional<Value> (*)(base::ByteReader&, GgufType);

  explicit Contents(const ModelSource& file)
      : path(file.path),
        source(path.string()),
        owner(file.owner),
        mapping(file.memory ? std::nullopt : std::make_optional<base::MappedFile>(path)),
        header(parse_gguf_header(mapping ? mapping->bytes() : *file.memory, source)) {}

  void evict(std::span<const std::byte> range) const {
    if (mapping) mapping->evict(range);
  }

  [[noreturn]] void wrong_type(std::string_view key, std::string_view expected) const {
    fail(ErrorKind::bad_file, "{}: {} must be {}", source, base::printable(key), expected);
  }

  template <class Value>
  std::optional<Value> scalar(std::string_view key, Read<Value> read, std::string_view expected) const {
    const auto found = header.values.find(key);
    if (found == header.values.end()) return std::nullopt;
    base::ByteReader reader(found->second.bytes, source);
    const std::optional<Value> value = read(reader, found->second.type);
    if (!value) wrong_type(key, expected);
    return value;
  }

  template <class Element, class Value>
  std::vector<Element> array(std::string_view key, Read<Value> read, std::string_view expected) const {
    const auto found = header.values.find(key);
    if (found == header.values.end()) return {};
    if (found->second.type != GgufType::array) wrong_type(key, expected);
    base::ByteReader reader(found->second.bytes, source);
    const auto type = reader.read<GgufType>();
    std::vector<Element> elements(reader.read<std::uint64_t>());  // parse_gguf_header has checked the count.
    for (auto&& element : elements) {
      const std::optional<Value> value = read(reader, type);
      if (!value) wrong_type(key, expected);
      element = static_cast<Element>(*value);
    }
    return elements;
  }

  std::filesystem::path path;
  std::string source;
  std::shared_ptr<const void> owner;
  std::optional<base::MappedFile> mapping;
  GgufHeader header;
};

GgufFile::GgufFile(const ModelSource& source) : contents_(std::make_unique<Contents>(source)) {
  const std::int64_t count = integer("split.count").value_or(1);
  if (count <= 1) return;
  if (source.memory)
    fail(ErrorKind::bad_file, "the model in memory is one of {} parts; merge them with llama-gguf-split",
         count);
  const std::filesystem::path& path = source.path;
  const auto open_part = [&](std::int64_t index) {
    const std::filesystem::path name = part_name(path, index, count);
    if (std::error_code error; !exists(name, error)) {
      fail(ErrorKind::io, "{} is one of {} parts, and {} is missing; download them all into one folder",
           path.string(), count, name.string());
    }
    auto part = std::make_unique<Contents>(name);
    if (part->scalar("split.no", read_integer, "an integer") != index)
      fail(ErrorKind::bad_file, "{} is not the part that its name says; download it again", name.string());
    return part;
  };
  contents_ = open_part(0);  // Only the first part has the model's metadata.
  for (std::int64_t index = 1; index < count; ++index) {
    Contents& part = *later_parts_.emplace_back(open_part(index));
    contents_->header.tensors.merge(part.header.tensors);
    if (part.header.tensors.empty()) continue;
    fail(ErrorKind::bad_file, "{} repeats tensor {} of an earlier part; download the parts again",
         part.source, base::printable(part.header.tensors.begin()->first));
  }
}

GgufFile::GgufFile(GgufFile&&) noexcept = default;
GgufFile::~GgufFile() = default;

const std::filesystem::path& GgufFile::path() const { return contents_->path; }

std::vector<std::filesystem::path> GgufFile::parts() const {
  if (!contents_->mapping) return {};
  std::vector paths{path()};
  for (const auto& part : later_parts_) paths.push_back(part->path);
  return paths;
}

void GgufFile::evict(std::span<const std::byte> range) const {
  contents_->evict(range);
  for (const auto& part : later_parts_) part->evict(range);
}

bool GgufFile::is_array(std::string_view key) const {
  const auto found = contents_->header.values.find(key);
  return found != contents_->header.values.end() && found->second.type == GgufType::array;
}

std::optional<std::int64_t> GgufFile::integer(std::string_view key) const {
  return contents_->scalar(key, read_integer, "an integer");
}

std::optional<double> GgufFile::number(std::string_view key) const {
  return contents_->scalar(key, read_number, "a number");
}

std::optional<bool> GgufFile::boolean(std::string_view key) const {
  return contents_->scalar(key, read_boolean, "true or false");
}

std::optional<std::string_view> GgufFile::string(std::string_view key) const {
  return contents_->scalar(key, read_text, "a string");
}

std::vector<std::int64_t> GgufFile::integers(std::string_view key) const {
  return contents_->array<std::int64_t>(key, read_integer, "an array of integers");
}

std::vector<bool> GgufFile::booleans(std::string_view key) const {
  return contents_->array<bool>(key, read_boolean, "an array of booleans");
}

std::vector<float> GgufFile::numbers(std::string_view key) const {
  return contents_->array<float>(key, read_number, "an array of numbers");
}

std::vector<std::string_view> GgufFile::strings(std::string_view key) const {
  return contents_->array<std::string_view>(key, read_text, "an array of strings");
}

std::optional<Tensor> GgufFile::tensor(std::string_view name) const {
  const auto found = contents_->header.tensors.find(name);
  if (found == contents_->header.tensors.end()) return std::nullopt;
  if (!found->second.unsupported_type.empty()) {
    fail(ErrorKind::bad_file,
         "{}: tensor {} has type {}, which is not supported; use the model's Q4_K_M, Q8_0 or another K file, "
         "or its safetensors",
         contents_->source, base::printable(name), found->second.unsupported_type);
  }
  return found->second.tensor;
}

std::vector<std::string_view> GgufFile::tensor_names() const {
  std::vector<std::string_view> names;
  names.reserve(contents_->header.tensors.size());
  for (const auto& entry : contents_->header.tensors) names.push_back(entry.first);
  return names;
}

}  // namespace octavo::formats
