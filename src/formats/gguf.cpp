#include "formats/gguf.h"

#include <string>

#include "base/fail.h"
#include "base/text_file.h"
#include "formats/gguf_header.h"
#include "formats/gguf_reader.h"

namespace octavo::formats {
namespace {

std::optional<std::int64_t> read_integer(GgufReader& reader, GgufType type) {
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

std::optional<double> read_number(GgufReader& reader, GgufType type) {
  if (type == GgufType::f32) return reader.read<float>();
  if (type == GgufType::f64) return reader.read<double>();
  if (const auto integer = read_integer(reader, type)) return static_cast<double>(*integer);
  return std::nullopt;
}

std::optional<bool> read_boolean(GgufReader& reader, GgufType type) {
  if (type != GgufType::boolean) return std::nullopt;
  return reader.read<std::uint8_t>() != 0;
}

std::optional<std::string_view> read_text(GgufReader& reader, GgufType type) {
  if (type != GgufType::string) return std::nullopt;
  return reader.read_string();
}

}  // namespace

struct GgufFile::Contents {
  template <class Value>
  using Read = std::optional<Value> (*)(GgufReader&, GgufType);

  explicit Contents(const std::filesystem::path& file)
      : path(file),
        source(file.string()),
        mapping(file),
        header(parse_gguf_header(mapping.bytes(), source)) {}

  [[noreturn]] void wrong_type(std::string_view key, std::string_view expected) const {
    fail(ErrorKind::bad_file, "{}: {} must be {}", source, base::printable(key), expected);
  }

  template <class Value>
  std::optional<Value> scalar(std::string_view key, Read<Value> read, std::string_view expected) const {
    const auto found = header.values.find(key);
    if (found == header.values.end()) return std::nullopt;
    GgufReader reader(found->second.bytes, source);
    const std::optional<Value> value = read(reader, found->second.type);
    if (!value) wrong_type(key, expected);
    return value;
  }

  template <class Element, class Value>
  std::vector<Element> array(std::string_view key, Read<Value> read, std::string_view expected) const {
    const auto found = header.values.find(key);
    if (found == header.values.end()) return {};
    if (found->second.type != GgufType::array) wrong_type(key, expected);
    GgufReader reader(found->second.bytes, source);
    const auto type = reader.read<GgufType>();
    std::vector<Element> elements(reader.read<std::uint64_t>());  // parse_gguf_header has bounded it
    for (Element& element : elements) {
      const std::optional<Value> value = read(reader, type);
      if (!value) wrong_type(key, expected);
      element = static_cast<Element>(*value);
    }
    return elements;
  }

  std::filesystem::path path;
  std::string source;
  base::MappedFile mapping;
  GgufHeader header;
};

GgufFile::GgufFile(const std::filesystem::path& path) : contents_(std::make_unique<Contents>(path)) {
  if (const std::int64_t parts = integer("split.count").value_or(1); parts > 1) {
    fail(ErrorKind::bad_file,
         "{} is one of the {} parts of a split GGUF model, which is not supported; join them with "
         "`llama-gguf-split --merge`",
         contents_->source, parts);
  }
}

GgufFile::GgufFile(GgufFile&&) noexcept = default;
GgufFile::~GgufFile() = default;

const std::filesystem::path& GgufFile::path() const { return contents_->path; }

const base::MappedFile& GgufFile::mapping() const { return contents_->mapping; }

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
         "{}: tensor {} has type {}, which is not supported; use the model's Q8_0, Q4_0, F16 or BF16 file, "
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
