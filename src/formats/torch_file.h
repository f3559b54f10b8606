#pragma once

#include <filesystem>

#include "formats/tensor_set.h"

namespace octavo::formats {

// A dictionary of tensors as torch.save writes it since PyTorch 1.6. Its pickle is parsed, never run.
class TorchFile final : public TensorSet {
 public:
  explicit TorchFile(const std::filesystem::path& path);
};

}  // namespace octavo::formats
