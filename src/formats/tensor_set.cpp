#include "formats/tensor_set.h"

#include <cstring>

#include "base/fail.h"
#include "base/text_file.h"

namespace octavo::formats {
namespace {

std::optional<ElementType> float_type(std::string_view name) {
  for (const ElementType type : {ElementType::f32, ElementType::f16, ElementType::bf16}) {
    if (type_name(type) == name) return type;
  }
  return std::nullopt;
}

template <class Integer>
std::vector<std::int64_t> widen(std::span<const std::byte> bytes) {
  std::vector<std::int64_t> values;
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Integer)) {
    Integer value = 0;
    std::memcpy(&value, &bytes[at], sizeof value);
    values.push_back(value);
  }
  return values;
}

}  // namespace

std::size_t TensorSet::element_bytes(std::string_view type) {
  if (const auto known = float_type(type)) return byte_size(*known, 1);
  return type == "I64" ? 8 : type == "I32" ? 4 : 0;
}

std::optional<Tensor> TensorSet::tensor(std::string_view name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) return std::nullopt;
  const Entry& entry = found->second;
  const auto type = float_type(entry.type);
  if (!type) {
    fail(ErrorKind::bad_file,
         "tensor {} has type '{}' in {}, which is not supported; use the model's F32, F16 or BF16 weights",
         name, base::printable(entry.type), entry.source);
  }
  return Tensor{*type, entry.tensor.shape, entry.tensor.data};
}

std::optional<std::vector<std::int64_t>> TensorSet::integers(std::string_view name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) return std::nullopt;
  const Entry& entry = found->second;
  if (entry.type == "I64") return widen<std::int64_t>(entry.tensor.data);
  if (entry.type == "I32") return widen<std::int32_t>(entry.tensor.data);
  fail(ErrorKind::bad_file, "tensor {} has type '{}' in {}, but must hold integers; convert it again", name,
       base::printable(entry.type), entry.source);
}

std::vector<std::string_view> TensorSet::tensor_names() const {
  std::vector<std::string_view> names;
  names.reserve(entries_.size());
  for (const auto& entry : entries_) names.emplace_back(entry.first);
  return names;
}

void TensorSet::evict(std::span<const std::byte> range) const {
  for (const base::MappedFile& file : files_) file.evict(range);
}

}  // namespace octavo::formats
