#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace octavo::model {

// How an embedding model makes one vector of its last hidden states.
struct Pooling {
  enum class Kind { none, last, mean, weighted_mean, max, first };

  Kind kind = Kind::none;
  bool normalises = true;
  bool lacks_head = false;  // so its logits mean nothing
  std::string obstacle;     // why the kind is none, if its files ask for one
};

inline constexpr std::array<std::string_view, 6> kPoolingNames{"none",          "last", "mean",
                                                               "weighted_mean", "max",  "first"};

// From the files of sentence-transformers, if the folder has them.
Pooling read_pooling(const std::filesystem::path& folder);

Pooling gguf_pooling(std::int64_t type);

}  // namespace octavo::model
