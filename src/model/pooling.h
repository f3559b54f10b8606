#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "options/choices.h"

namespace octavo::model {

// How an embedding model makes one vector of its last hidden states.
struct Pooling {
  using Kind = options::PoolingKind;

  Kind kind = Kind::none;
  bool normalises = true;
  bool lacks_head = false;  // so its logits mean nothing
  std::string obstacle;     // why the kind is none, if its files ask for one
};

// From the files of sentence-transformers, if the folder has them.
Pooling read_pooling(const std::filesystem::path& folder);

Pooling gguf_pooling(std::int64_t type);

}  // namespace octavo::model
