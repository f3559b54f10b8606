#pragma once

#include <string>

#include "model/adapter.h"

namespace octavo::model {

// An adapter as its file has it.
struct AdapterFile {
  std::map<std::string, LowRank> changes;  // By common_tensor_name.
  bool is_interleaved = false;             // As TensorLayout::interleaved_rope.
  std::vector<std::filesystem::path> files;
};

AdapterFile read_adapter_file(const std::filesystem::path& path);

// A matrix's name without its prefixes, such as "3.attn_q". For the usual matrices it is the same in a folder
// and in a GGUF file.
std::string common_tensor_name(std::string_view tensor);

}  // namespace octavo::model
