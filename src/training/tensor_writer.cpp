#include "training/tensor_writer.h"

#include <bit>

#include "formats/json.h"

namespace octavo::training {

void append_bf16(std::span<const float> values, std::vector<std::uint16_t>& out) {
  for (const float value : values) {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    out.push_back(static_cast<std::uint16_t>((bits + 0x7fffU + ((bits >> 16U) & 1U)) >> 16U));
  }
}

TensorWriter::TensorWriter(const std::filesystem::path& path, const std::vector<Tensor>& tensors)
    : file_(path) {
  formats::OrderedJson header;
  std::size_t start = 0;
  for (const Tensor& tensor : tensors) {
    std::size_t bytes = tensor.type == "BF16" ? 2 : 4;
    for (const std::size_t size : tensor.shape) bytes *= size;
    header[tensor.name] = {
        {"dtype", tensor.type}, {"shape", tensor.shape}, {"data_offsets", {start, start + bytes}}};
    start += bytes;
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');  // Pads the header so that the data is 8-byte aligned.
  write(std::vector<std::uint64_t>{text.size()});
  file_.write(std::as_bytes(std::span(text)));
}

}  // namespace octavo::training
