#include "formats/safetensors.h"

#include "base/byte_reader.h"
#include "base/fail.h"
#include "base/text_file.h"
#include "formats/failed_download.h"
#include "formats/json.h"

namespace octavo::formats {
namespace {

constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.

}  // namespace

bool Safetensors::is_in(const std::filesystem::path& folder) {
  std::error_code error;
  return std::filesystem::exists(folder / "model.safetensors", error) ||
         std::filesystem::exists(folder / "model.safetensors.index.json", error);
}

Safetensors::Safetensors(const std::filesystem::path& folder) {
  std::error_code error;
  if (const auto index = folder / "model.safetensors.index.json"; std::filesystem::exists(index, error)) {
    open_shards(index);
  } else if (std::filesystem::exists(folder / "model.safetensors", error)) {
    entries_ = open(folder / "model.safetensors");
  } else {
    fail(
        ErrorKind::io,
        "{} has neither model.safetensors nor model.safetensors.index.json; download the model's safetensors "
        "(PyTorch .bin files are not read)",
        folder.string());
  }
}

Safetensors Safetensors::of_file(const std::filesystem::path& path) {
  Safetensors tensors;
  tensors.entries_ = tensors.open(path);
  return tensors;
}

void Safetensors::open_shards(const std::filesystem::path& index) {
  const Json json = read_json_file(index);
  if (!json.contains("weight_map") || !json["weight_map"].is_object()) {
    fail(ErrorKind::bad_file, "{} has no weight_map; download it again", index.string());
  }
  std::map<std::string, Entries> shards;
  for (const auto& [name, value] : json["weight_map"].items()) {
    const std::string shard = value.is_string() ? value.get<std::string>() : std::string();
    if (shard.empty() || std::filesystem::path(shard).has_root_path() || shard.find("..") != shard.npos) {
      fail(ErrorKind::bad_file, "{} puts {} in {}, which is not a file of its folder", index.string(),
           base::printable(name), base::printable(value.dump()));
    }
    const std::filesystem::path path = index.parent_path() / shard;
    if (!shards.contains(shard)) {
      std::error_code error;
      if (!std::filesystem::exists(path, error)) {
        fail(ErrorKind::io, "{} names the shard {}, which is missing; download it", index.string(),
             base::printable(shard));
      }
      shards[shard] = open(path);
    }
    if (!entries_.insert(shards[shard].extract(name)).inserted) {
      fail(ErrorKind::bad_file, "{} lacks tensor {}, which the index puts there; download both again",
           path.string(), base::printable(name));
    }
  }
}

Safetensors::Entries Safetensors::open(const std::filesystem::path& path) {
  const std::span<const std::byte> bytes = files_.emplace_back(path).bytes();
  const std::string source = path.string();
  refuse_failed_download(base::as_text(bytes), source);
  base::ByteReader reader(bytes, source);
  const auto header_bytes = reader.read<std::uint64_t>();
  if (header_bytes >= kMaxHeaderBytes || header_bytes > reader.rest().size()) {
    fail(ErrorKind::bad_file, "{} is truncated, or is not a safetensors file; download it again", source);
  }
  const Json header = parse_json(base::as_text(reader.take(header_bytes)), "the header of " + source);
  const std::span<const std::byte> data = reader.rest();

  Entries entries;
  for (const auto& item : header.items()) {
    if (item.key() == "__metadata__") continue;
    const std::string name = base::printable(item.key());
    Entry entry{.source = source};
    std::array<std::uint64_t, 2> range{};
    try {
      item.value().at("dtype").get_to(entry.type);
      item.value().at("shape").get_to(entry.tensor.shape);
      item.value().at("data_offsets").get_to(range);
    } catch (const Json::exception&) {
      fail(ErrorKind::bad_file, "{} is damaged: tensor {} has a bad description; download it again", source,
           name);
    }
    if (range[1] > data.size()) {
      fail(ErrorKind::bad_file, "{} is truncated: its {} bytes end before tensor {} does; download it again",
           source, bytes.size(), name);
    }
    const auto elements = count_elements(entry.tensor.shape);
    const std::size_t element_size = element_bytes(entry.type);
    if (!elements || range[0] > range[1] ||
        (element_size > 0 && element_size * *elements != range[1] - range[0])) {
      fail(ErrorKind::bad_file,
           "{} is damaged: tensor {} has a size that does not fit its shape; download it again", source,
           name);
    }
    entry.tensor.data = data.subspan(range[0], range[1] - range[0]);
    entries.emplace(item.key(), std::move(entry));
  }
  return entries;
}

}  // namespace octavo::formats
