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
  bool lacks_head = false;  // The model was saved without its LM head, so its logits mean nothing.
  std::string obstacle;     // Why the pooling that the model's files ask for is not supported, or empty.
};

// Reads the files of sentence-transformers, if the folder has them.
Pooling read_pooling(const std::filesystem::path& folder);

// Translates the value of a GGUF file's pooling_type.
Pooling gguf_pooling(std::int64_t type);

}  // namespace octavo::model
