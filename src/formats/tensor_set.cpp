#include "formats/tensor_set.h"

#include "base/byte_reader.h"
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

}  // namespace

std::size_t TensorSet::element_bytes(std::string_view type) {
  if (const auto known = float_type(type)) return byte_size(*known, 1);
  if (type == "U8" || type == "F8_E4M3") return 1;
  if (type == "I64") return sizeof(std::int64_t);
  return type == "I32" ? sizeof(std::int32_t) : 0;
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

std::optional<Tensor> TensorSet::byte_tensor(std::string_view name, std::string_view type) const {
  const auto found = entries_.find(name);
  return found != entries_.end() && found->second.type == type ? std::optional(found->second.tensor)
                                                               : std::nullopt;
}

std::optional<std::vector<std::int64_t>> TensorSet::integers(std::string_view name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) return std::nullopt;
  const Entry& entry = found->second;
  base::ByteReader reader(entry.tensor.data, entry.source);
  if (entry.type == "I64")
    return reader.read_array<std::int64_t>(reader.rest().size() / sizeof(std::int64_t));
  if (entry.type == "I32") {
    const auto narrow = reader.read_array<std::int32_t>(reader.rest().size() / sizeof(std::int32_t));
    return std::vector<std::int64_t>(narrow.begin(), narrow.end());
  }
  fail(ErrorKind::bad_file, "tensor {} has type '{}' in {}, but must hold integers; convert it again", name,
       base::printable(entry.type), entry.source);
}

std::vector<std::string_view> TensorSet::tensor_names() const {
  std::vector<std::string_view> names;
  names.reserve(entries_.size());
  for (const auto& entry : entries_) names.emplace_back(entry.first);
  return names;
}

void TensorSet::strip_prefix(std::string_view prefix) {
  Entries renamed;
  for (auto& [name, entry] : entries_) {
    const std::string short_name = name.substr(name.starts_with(prefix) ? prefix.size() : 0);
    renamed.emplace(entries_.contains(short_name) ? name : short_name, std::move(entry));
  }
  entries_ = std::move(renamed);
}

void TensorSet::evict(std::span<const std::byte> range) const {
  for (const base::MappedFile& file : files_) file.evict(range);
}

}  // namespace octavo::formats
