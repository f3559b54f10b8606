#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "base/os/atomic_file.h"

namespace octavo::training {

// Appends `values` as bfloat16, rounded to nearest even.
void append_bf16(std::span<const float> values, std::vector<std::uint16_t>& out);

// Writes a safetensors file. The caller writes the tensors' data in the order in which it listed them.
class TensorWriter {
 public:
  struct Tensor {
    std::string name;
    std::string type;  // BF16, F32 or I32
    std::vector<std::size_t> shape;
  };

  TensorWriter(const std::filesystem::path& path, const std::vector<Tensor>& tensors);

  template <class Element>
  void write(const std::vector<Element>& elements) {
    file_.write(std::as_bytes(std::span(elements)));
  }

  void commit() { file_.commit(base::AtomicFile::Durability::power); }

 private:
  base::AtomicFile file_;
};

}  // namespace octavo::training
