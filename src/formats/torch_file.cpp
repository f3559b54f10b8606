#include "formats/torch_file.h"

#include <algorithm>

#include "base/byte_reader.h"
#include "base/fail.h"
#include "base/text_file.h"
#include "formats/failed_download.h"
#include "formats/pickle.h"
#include "formats/zip.h"

namespace octavo::formats {
namespace {

using Value = Pickle::Value;

constexpr std::size_t kMaxDimensions = 8;

struct TorchTensor {
  std::string_view type, storage;
  std::int64_t offset;  // In elements, from the start of the storage.
  std::vector<std::int64_t> shape;
};

std::string_view type_of(std::string_view storage_class) {
  if (storage_class == "FloatStorage") return "F32";
  if (storage_class == "HalfStorage") return "F16";
  if (storage_class == "BFloat16Storage") return "BF16";
  if (storage_class == "LongStorage") return "I64";
  return storage_class == "IntStorage" ? "I32" : storage_class;
}

// Empty unless `call` is _rebuild_tensor_v2(storage, offset, shape, strides, ...) of a row-major tensor.
std::optional<TorchTensor> describe(const Value* call) {
  if (call->text == "_rebuild_parameter" && !call->items.empty()) call = call->items[0];
  if (call->text != "_rebuild_tensor_v2" || call->items.size() < 4) return std::nullopt;
  const Value& storage = *call->items[0];
  const auto& sizes = call->items[2]->items;
  const auto& strides = call->items[3]->items;
  if (storage.kind != Value::Kind::persistent || storage.items[0]->items.size() < 3 ||
      sizes.size() != strides.size() || sizes.size() > kMaxDimensions) {
    return std::nullopt;
  }
  const auto& id = storage.items[0]->items;  // The tuple ("storage", class, name, ...).
  TorchTensor tensor{type_of(id[1]->text), id[2]->text, call->items[1]->integer};
  for (const Value* size : sizes) tensor.shape.push_back(size->integer);
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const auto inner = count_elements(std::span(tensor.shape).subspan(i + 1));
    if (tensor.shape[i] > 1 && inner != static_cast<std::uint64_t>(strides[i]->integer)) return std::nullopt;
  }
  return tensor;
}

}  // namespace

TorchFile::TorchFile(const std::filesystem::path& path) {
  const std::span<const std::byte> bytes = files_.emplace_back(path).bytes();
  const std::string source = path.string();
  const std::string_view text = base::as_text(bytes);
  refuse_failed_download(text, source);
  if (!text.starts_with("PK")) {
    fail(ErrorKind::bad_file, "{} is not a file of PyTorch 1.6 or later; convert it to safetensors", source);
  }
  const auto members = read_zip(bytes, source);
  const auto index =
      std::ranges::find_if(members, [](const auto& member) { return member.first.ends_with("/data.pkl"); });
  if (index == members.end()) fail(ErrorKind::bad_file, "{} has no data.pkl; download it again", source);
  const std::string storages = index->first.substr(0, index->first.rfind('.'));

  const Pickle pickle(index->second, source);
  const auto& items = pickle.root().items;
  for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
    const std::string name = base::printable(items[i]->text);
    const auto tensor = describe(items[i + 1]);
    const auto elements = tensor ? count_elements(tensor->shape) : std::nullopt;
    if (!tensor || !elements) {
      fail(ErrorKind::bad_file, "{}: '{}' is no contiguous tensor; save the weights alone, as safetensors",
           source, name);
    }
    const auto storage = members.find(fmt::format("{}/{}", storages, base::printable(tensor->storage)));
    if (storage == members.end() || static_cast<std::uint64_t>(tensor->offset) > storage->second.size()) {
      fail(ErrorKind::bad_file, "{} lacks the data of tensor {}; download it again", source, name);
    }
    const std::size_t element_size = element_bytes(tensor->type);
    base::ByteReader reader(storage->second, source);
    reader.take(tensor->offset, element_size);
    const auto data = reader.take(*elements, element_size);
    entries_[name] = {{.shape = tensor->shape, .data = data}, base::printable(tensor->type), source};
  }
}

}  // namespace octavo::formats
