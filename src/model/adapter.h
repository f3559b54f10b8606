#pragma once

#include <filesystem>
#include <map>
#include <vector>

#include "base/digest.h"
#include "model/weights.h"

namespace octavo::model {

struct Model;

// What an adapter adds to one matrix: the product of `up` and `down`.
struct LowRank {
  int rank = 0;
  std::vector<float> down;  // [rank, columns]
  std::vector<float> up;    // [rows, rank], scaled, and in Octavo's order of rows.
};

// A LoRA, fitted to one model.
struct Adapter {
  std::map<WeightId, LowRank> changes;
  base::Digest digest{};  // Of all the changes.
  std::vector<std::filesystem::path> files;
};

// Reads a PEFT folder, its safetensors file, or a GGUF file. Either format serves a model of either format.
Adapter load_adapter(const std::filesystem::path& path, const Model& model);

// For a backend that cannot apply adapters as it runs. The changed rows are made as they are read.
void merge_adapter(const std::shared_ptr<const Adapter>& adapter, Model& model);

}  // namespace octavo::model
