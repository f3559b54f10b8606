#include "formats/gguf_header.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <utility>
#include <vector>

#include "base/byte_reader.h"
#include "base/fail.h"
#include "base/text_file.h"
#include "formats/failed_download.h"

namespace octavo::formats {
namespace {

constexpr std::uint64_t kMaxGgufEntries = 1U << 20U;  // For keys and for tensors, separately.
constexpr std::uint64_t kMaxGgufArray = 1U << 24U;
constexpr std::uint64_t kDefaultGgufAlignment = 32;
constexpr int kMaxGgufNesting = 8;
constexpr std::uint32_t kMaxGgufDimensions = 4;

// The size of a value, indexed by GgufType. For a string or an array it is the smallest possible size.
constexpr std::array<std::size_t, 13> kValueBytes{1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8};

// Indexed by the number in the file. The gaps are types that have been withdrawn.
constexpr std::array<std::string_view, 42> kTensorTypeNames{
    "F32",     "F16",   "Q4_0",   "Q4_1",  "",         "",         "Q5_0",     "Q5_1",    "Q8_0",
    "Q8_1",    "Q2_K",  "Q3_K",   "Q4_K",  "Q5_K",     "Q6_K",     "Q8_K",     "IQ2_XXS", "IQ2_XS",
    "IQ3_XXS", "IQ1_S", "IQ4_NL", "IQ3_S", "IQ2_S",    "IQ4_XS",   "I8",       "I16",     "I32",
    "I64",     "F64",   "IQ1_M",  "BF16",  "Q4_0_4_4", "Q4_0_4_8", "Q4_0_8_8", "TQ1_0",   "TQ2_0",
    "",        "",      "",       "MXFP4", "NVFP4",    "Q1_0"};

std::string tensor_type_name(std::uint32_t number) {
  if (number < kTensorTypeNames.size() && !kTensorTypeNames[number].empty()) {
    return std::string(kTensorTypeNames[number]);
  }
  return fmt::format("number {}", number);
}

std::optional<ElementType> supported_tensor_type(std::string_view name) {
  for (int type = 0; type < kElementTypes; ++type) {
    if (type_name(static_cast<ElementType>(type)) == name) return static_cast<ElementType>(type);
  }
  return std::nullopt;
}

void read_signature(base::ByteReader& reader, std::string_view source) {
  const std::string_view magic = base::as_text(reader.rest()).substr(0, 4);
  if (magic != "GGUF") {
    refuse_failed_download(base::as_text(reader.rest()), source);
    if (magic == "lmgg" || magic == "fmgg" || magic == "tjgg") {
      fail(ErrorKind::bad_file, "{} is in the old GGML format; use a GGUF file of the model", source);
    }
    fail(ErrorKind::bad_file, "{} is not a GGUF file; a model is a GGUF file or a folder with config.json",
         source);
  }
  reader.take(magic.size());
  const auto version = reader.read<std::uint32_t>();
  if (version != 0 && version % (1U << 24U) == 0) {
    fail(ErrorKind::bad_file, "{} is a big-endian GGUF file; use the model's little-endian one", source);
  }
  if (version != 2 && version != 3) {
    fail(ErrorKind::bad_file,
         "{} has GGUF version {}, and only 2 and 3 are supported; convert the model again", source, version);
  }
}

GgufType read_value_type(base::ByteReader& reader) {
  const auto number = reader.read<std::uint32_t>();
  if (number >= kValueBytes.size())
    reader.fail_damaged(fmt::format("a value has the unknown type {}", number));
  return static_cast<GgufType>(number);
}

void skip_values(base::ByteReader& reader, GgufType type, std::uint64_t count, int depth) {
  const std::size_t bytes_each = kValueBytes[static_cast<std::size_t>(type)];
  reader.require(count, bytes_each);
  if (count > kMaxGgufArray)
    reader.fail_damaged(fmt::format("an array has more than {} elements", kMaxGgufArray));
  if (type == GgufType::string) {
    for (std::uint64_t i = 0; i < count; ++i) reader.read_string<std::uint64_t>();
  } else if (type == GgufType::array) {
    if (depth == kMaxGgufNesting)
      reader.fail_damaged(fmt::format("arrays are nested more than {} deep", depth));
    for (std::uint64_t i = 0; i < count; ++i) {
      const GgufType element_type = read_value_type(reader);
      skip_values(reader, element_type, reader.read<std::uint64_t>(), depth + 1);
    }
  } else {
    reader.take(count, bytes_each);
  }
}

std::map<std::string_view, GgufValue> read_values(base::ByteReader& reader, std::uint64_t count) {
  std::map<std::string_view, GgufValue> values;
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::string_view key = reader.read_string<std::uint64_t>();
    const GgufType type = read_value_type(reader);
    const std::span<const std::byte> start = reader.rest();
    skip_values(reader, type, 1, 0);
    if (!values.emplace(key, GgufValue{type, start.first(start.size() - reader.rest().size())}).second) {
      reader.fail_damaged(fmt::format("the key {} appears twice", base::printable(key)));
    }
  }
  return values;
}

std::uint64_t data_alignment(const GgufHeader& header, std::string_view source) {
  const auto found = header.values.find("general.alignment");
  if (found == header.values.end()) return kDefaultGgufAlignment;
  base::ByteReader reader(found->second.bytes, source);
  const std::uint32_t alignment = found->second.type == GgufType::u32 ? reader.read<std::uint32_t>() : 0;
  if (!std::has_single_bit(alignment)) reader.fail_damaged("general.alignment is not a power of two");
  return alignment;
}

struct TensorRecord {
  std::string_view name;
  GgufTensor entry;
  std::uint64_t offset = 0;  // From the start of the tensor data.
  std::uint64_t size = 0;    // In bytes, or 0 for an unsupported type.
};

TensorRecord read_tensor_record(base::ByteReader& reader) {
  TensorRecord record{.name = reader.read_string<std::uint64_t>()};
  const auto damaged = [&](std::string_view what) {
    reader.fail_damaged(fmt::format("tensor {} {}", base::printable(record.name), what));
  };
  const auto dimensions = reader.read<std::uint32_t>();
  if (dimensions > kMaxGgufDimensions) damaged(fmt::format("has {} dimensions", dimensions));

  std::vector<std::int64_t>& shape = record.entry.tensor.shape;
  for (std::uint32_t i = 0; i < dimensions; ++i) shape.insert(shape.begin(), reader.read<std::int64_t>());
  const std::optional<std::uint64_t> elements = count_elements(shape);
  if (!elements) damaged("has an impossible shape");

  std::string type_in_file = tensor_type_name(reader.read<std::uint32_t>());
  record.offset = reader.read<std::uint64_t>();
  if (const auto type = supported_tensor_type(type_in_file)) {
    if ((shape.empty() ? 1 : shape.back()) % block_elements(*type) != 0) {
      damaged(fmt::format("has rows that are not whole {} blocks", type_in_file));
    }
    record.entry.tensor.type = *type;
    record.size = byte_size(*type, elements.value_or(0));
  } else {
    record.entry.unsupported_type = std::move(type_in_file);
  }
  return record;
}

}  // namespace

GgufHeader parse_gguf_header(std::span<const std::byte> file, std::string_view source) {
  base::ByteReader reader(file, source);
  read_signature(reader, source);
  const auto tensor_count = reader.read<std::uint64_t>();
  const auto key_count = reader.read<std::uint64_t>();
  if (std::max(tensor_count, key_count) > kMaxGgufEntries) {
    reader.fail_damaged(fmt::format("it claims {} tensors and {} keys", tensor_count, key_count));
  }

  GgufHeader header{.values = read_values(reader, key_count)};
  std::vector<TensorRecord> records;
  while (records.size() < tensor_count) records.push_back(read_tensor_record(reader));
  std::sort(records.begin(), records.end(), [](const TensorRecord& a, const TensorRecord& b) {
    return std::pair(a.offset, a.size) < std::pair(b.offset, b.size);
  });

  const std::uint64_t alignment = data_alignment(header, source);
  const std::uint64_t start = (file.size() - reader.rest().size() + alignment - 1) / alignment * alignment;
  const std::span<const std::byte> data = file.subspan(std::min<std::uint64_t>(start, file.size()));
  std::uint64_t previous_end = 0;
  for (TensorRecord& record : records) {
    const std::string name = base::printable(record.name);
    if (record.offset > data.size() || record.size > data.size() - record.offset) {
      fail(ErrorKind::bad_file, "{} is truncated: its {} bytes end before tensor {} does; download it again",
           source, file.size(), name);
    }
    if (record.offset % alignment != 0) reader.fail_damaged(fmt::format("tensor {} is not aligned", name));
    if (record.offset < previous_end) reader.fail_damaged(fmt::format("tensor {} overlaps another", name));
    previous_end = record.offset + record.size;
    record.entry.tensor.data = data.subspan(record.offset, record.size);
    if (!header.tensors.emplace(record.name, std::move(record.entry)).second) {
      reader.fail_damaged(fmt::format("tensor {} appears twice", name));
    }
  }
  return header;
}

}  // namespace octavo::formats
